import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from './faults';
import { RedisServer } from './redis';

/** A primary named "main", its replica and a Sentinel that watches them, all ended with the test. */
export async function startSentinel(rig) {
  const primary = await rig.server(['--repl-diskless-sync-delay', '0']);
  const replica = await rig.server(['--replicaof', '127.0.0.1', String(primary.port)]);
  await eventually(async () => expect(await replica.admin.info('replication')).toContain('master_link_status:up'));

  // A Sentinel keeps its state in its configuration file.
  const folder = mkdtempSync(join(tmpdir(), 'tallygate-'));
  await rig.own({ stop: () => rmSync(folder, { recursive: true }) });
  const file = join(folder, 'sentinel.conf');
  const settings = [
    `monitor main 127.0.0.1 ${primary.port} 1`,
    'down-after-milliseconds main 1000',
    'failover-timeout main 3000',
  ];
  writeFileSync(file, settings.map((line) => `sentinel ${line}\n`).join(''));
  const sentinel = await rig.own(RedisServer.start([file, '--sentinel']));
  await eventually(async () => {
    const [fields] = await sentinel.admin.call('SENTINEL', 'REPLICAS', 'main');
    expect(JSON.stringify(fields)).toMatch(/master-link-status".."?ok/);
  });
  return { primary, replica, sentinel };
}
