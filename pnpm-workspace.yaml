# The root is the one published package. The build joins packages/* into it; the rest serve development.
packages:
  - packages/*
  - bench
  - examples
  - test

allowBuilds:
  "@apollo/protobufjs": false
  "@parcel/watcher": false
  "@swc/core": false
  esbuild: false
  msgpackr-extract: false
  unrs-resolver: false

overrides:
  # Later versions load an ESM-only package, which jest cannot require on Node 20.
  light-my-request: 6.6.0
