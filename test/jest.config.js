/** Tests in this process import the source. Those that start other processes use the build in dist/. */
module.exports = {
  rootDir: '..',
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // scripts/matrix.js runs these.
  testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/matrix/'],
  globalSetup: '<rootDir>/test/support/global-setup.js',
  // The tests spend much of their time waiting for servers.
  maxWorkers: '100%',
  // A worker that has run many suites becomes several times slower.
  workerIdleMemoryLimit: '500MB',
  testTimeout: 30_000,
  moduleNameMapper: {
    '^tallygate$': '<rootDir>/packages/main/src/index.ts',
    '^tallygate/(prometheus|opentelemetry)$': '<rootDir>/packages/metrics/src/$1.ts',
    '^tallygate/(express-rate-limit|throttler)$': '<rootDir>/packages/peers/src/$1.ts',
    '^@tallygate/(\\w+)/(\\w+)$': '<rootDir>/packages/$1/src/$2.ts',
    '^@?tallygate/([\\w-]+)$': '<rootDir>/packages/$1/src/index.ts',
  },
  resolver: '<rootDir>/test/support/resolver.js',
  transform: {
    '\\.c?ts$': [
      require.resolve('@swc/jest'),
      { jsc: { target: 'es2022', parser: { syntax: 'typescript', decorators: true } }, module: { type: 'commonjs' } },
    ],
  },
};
