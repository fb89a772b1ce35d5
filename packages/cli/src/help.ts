export const HELP: string = `Looks into the limits and counters that Tallygate keeps in Redis.

Usage
  tallygate inspect <key>               Every limit, counter, block and hold of a user or address
  tallygate reset <key> --name <name>   Clear one limit or counter of that key
  tallygate reset <key> --all           Clear all its limits and blocks; counters stay
  tallygate top --name <name>           The heaviest users of the current window
  tallygate doctor                      Check that Redis is fit for Tallygate

Options
  --redis <url>         redis://[user:password@]host[:port][/database], or any node of a Cluster.
                        Default: REDIS_URL, which also keeps the password out of the process list
  --prefix <prefix>     The limiter's prefix. Default: tg
  --timeout <duration>  The longest wait for one reply. Default: 5s
  --json                Print JSON, errors too
  --name <name>         inspect, reset, top: only this limit or counter
  --as <form>           inspect, reset: read <key> only as an id, address, json or digest
  --dry-run             reset: show what would be cleared
  --count <number>      top: how many keys to list. Default: 10
  -h, --help            Print this

Keys
  alice@example.com     An id, taken literally. Put one that starts with a dash last, after --
  203.0.113.7           An address. IPv6 counts by /56, unless you write 2001:db8::1/64
  '["acme",42]'         A list key, as JSON

Exit codes
  0 done    1 nothing found, or a check failed    2 wrong usage    3 Redis failed or refused`;
