export const HELP: string = `Looks into and adjusts the limits and counters that Tallygate keeps in Redis.

Usage
  tallygate list                        The limits and counters, with their definitions where published
  tallygate inspect <key>               What a user or address has stored; with a config, why it is refused
  tallygate reset <key> --name <name>   Clear one limit or counter of that key
  tallygate reset <key> --all           Clear all its limits and blocks; counters and retained windows stay
  tallygate top --name <name>           The heaviest users of the current window
  tallygate top --name <name> --refused Those refused most in the last 15 minutes
  tallygate block <key> --for 1h        Ban a key; without --for, until it is unblocked
  tallygate unblock <key>               Lift its bans and lock-outs; usage stays
  tallygate override <key> --name <name> --limit <n>
                                        Give it a limit of its own; with --all, for every name
  tallygate override <key> unlimited    Let it through every limit
  tallygate override <key> --clear      Take one back; with --name, the one of that name
  tallygate overrides [<key>]           The overrides in force
  tallygate grant <key> <amount> --name <name>
                                        Add to its allowance for the current window
  tallygate export --name <name>        Every key's usage, or with --journal its changes, as CSV
  tallygate export <key> --name <name>  One key's statement. Needs a config
  tallygate credits <key>               Its packs of credit. Needs a config
  tallygate credits <key> add <amount>  Add a pack; credits <key> revoke <pack> takes what is left of one
  tallygate audit [<key>]               The changes made here and in the console, newest first
  tallygate doctor                      Check that Redis is fit for Tallygate

Options
  --config <file>       A module whose default export is { limiter, limits, counters }, from which the
                        command knows the server and every limit and plan. Default: TALLYGATE_CONFIG
  --redis <url>         redis://[user:password@]host[:port][/database], or any node of a Cluster.
                        Default: REDIS_URL, which also keeps the password out of the process list
  --prefix <prefix>     The limiter's prefix. Default: tg
  --timeout <duration>  The longest wait for one reply. Default: 5s
  --json                Print JSON, errors too
  --name <name>         Only this limit or counter
  --as <form>           Read <key> only as an id, address, json or digest
  --dry-run             reset: show what would be cleared
  --count <number>      top, audit: how many to list. Default: 10 and 20
  --for <duration>      block, override, credits add: how long it lasts
  --note <text>         Any change: why, for the log
  --id <id>, --priority <number>
                        credits add: the pack's
  --time-zone <zone>, --anchor <time>
                        With no config: a calendar window's, where it is not published
  --window <window>, --partition <key>
                        grant, with no config: the limit's own, where there are several
  --kind <kind>         export, with no config: limit or counter, for a window that is not published
  --at <time>           export: the window of this time, such as 2026-11 or 2026-11-30T14:00
  --format <format>     export: csv or jsonl. Default: csv, or jsonl with --json
  -v, --version         Print the version
  -h, --help            Print this

Keys
  alice@example.com     An id, taken literally. Put one that starts with a dash last, after --
  203.0.113.7           An address. IPv6 counts by /56, unless you write 2001:db8::1/64
  '["acme",42]'         A list key, as JSON

Exit codes
  0 done    1 nothing found, or a check failed    2 wrong usage    3 Redis failed or refused`;
