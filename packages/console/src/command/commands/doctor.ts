import { EXIT, type Report } from '../command.js';
import type { Database, Server } from '../database.js';
import { type Finding, forbidden } from '../doctor/finding.js';
import { KEYSPACE_CHECKS, keyspace } from '../doctor/keyspace.js';
import { eviction, memory, persistence, slowScripts, version } from '../doctor/settings.js';
import { findTopology, TOPOLOGIES } from '../doctor/topology.js';
import { clockOffset, latency, script, timePermission } from '../doctor/trial.js';
import { plural, table } from '../format.js';

type Check = readonly [name: string, run: (server: Server, database: Database) => Promise<Finding>, needs: string];

interface Result extends Finding {
  readonly check: string;
  /** Absent for the checks of keys, which cover all servers. */
  readonly server?: string;
  readonly examples?: readonly string[];
}

const LIMITER_ACL: string = "the limiter's permissions (docs/redis.md)";
const SERVER_CHECKS: readonly Check[] = [
  ['version', version, '+hello or +info'],
  // Before the checks that run scripts of their own.
  ['slow scripts', slowScripts, '+slowlog|get'],
  ['script', script, LIMITER_ACL],
  ['TIME permission', timePermission, LIMITER_ACL],
  ['clock offset', clockOffset, LIMITER_ACL],
  ['latency', latency, LIMITER_ACL],
  ['eviction policy', eviction, '+info'],
  ['memory', memory, '+info'],
  ['persistence', persistence, '+info'],
];

async function examine(database: Database): Promise<Result[]> {
  const results: Result[] = [];
  for (const [check, run, needs] of SERVER_CHECKS) {
    for (const server of database.servers) {
      const finding = await run(server, database).catch((error: unknown) => forbidden(error, needs));
      results.push({ check, server: server.address, ...finding });
    }
  }
  const findings = await keyspace(database).catch((error: unknown) =>
    forbidden(error, `+scan, +type and ${LIMITER_ACL}`),
  );
  for (const check of KEYSPACE_CHECKS) results.push({ check, ...('status' in findings ? findings : findings[check]) });
  return results;
}

/** Servers that agree share a row. */
function rowsOf(results: readonly Result[]): Result[] {
  return results.flatMap((result) => {
    const peers = results.filter(({ check }) => check === result.check);
    if (peers.some(({ status, detail }) => status !== result.status || detail !== result.detail)) return result;
    return result === peers[0] ? { ...result, server: undefined } : [];
  });
}

function summaryOf(results: readonly Result[]): string {
  const count = (wanted: Finding['status']): number =>
    new Set(results.filter(({ status }) => status === wanted).map(({ check }) => check)).size;
  const skipped = count('forbidden') > 0 ? `, ${plural(count('forbidden'), 'check')} forbidden` : '';
  return `${plural(count('fail'), 'failure')}, ${plural(count('warn'), 'warning')}${skipped}.`;
}

export async function doctor(database: Database): Promise<Report> {
  const examined = await examine(database);
  const topology = await findTopology(database);
  const { title, finding } = TOPOLOGIES[topology ?? 'single'];
  const results = finding ? [{ check: 'topology', ...finding }, ...examined] : examined;
  const rows = rowsOf(results);
  const advice = rows.flatMap(({ check, advice, examples = [] }) =>
    advice ? [[`- ${check}: ${advice}`, ...examples.map((example) => `    ${example}`)].join('\n')] : [],
  );
  const lines = [
    `${title} ${database.servers.map(({ address }) => address).join(', ')}`,
    '',
    ...table<Result>(
      [
        { title: 'STATUS', text: ({ status }) => (status === 'fail' ? 'FAIL' : status) },
        { title: 'CHECK', text: ({ check }) => check },
        { title: 'FOUND', text: ({ server, detail }) => (server ? `${server}: ${detail}` : detail) },
      ],
      rows,
    ),
    ...(advice.length > 0 ? ['', 'What to do', ...new Set(advice)] : []),
    '',
    summaryOf(results),
  ];
  const failed = results.some(({ status }) => status === 'fail');
  return { exitCode: failed ? EXIT.negative : EXIT.ok, lines, data: { topology: topology ?? null, checks: results } };
}
