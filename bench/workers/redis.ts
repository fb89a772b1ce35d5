/** One limiter on one client. */
import { serve } from '../remote.js';
import { type ClientName, openClient } from './clients.js';
import { type Load, pace, type Sent, saturate } from './loads.js';
import { ON_REDIS, type RedisSubjectName } from './subjects.js';

export interface RedisWorker {
  saturate(load: Load, limits: 1 | 3): Promise<Sent>;
  pace(keys: number, perSecond: number, decisions: number): Promise<{ p50: number; p99: number }>;
}

const [name, client, url, topology] = process.argv.slice(2) as [RedisSubjectName, ClientName, string, string?];
const subject = await ON_REDIS[name](await openClient(client, url, topology === 'cluster'));

serve<RedisWorker>({
  saturate: (load, limits) => saturate(limits === 1 ? subject.one : subject.three, load),
  async pace(keys, perSecond, decisions) {
    const latencies = await pace(subject.one, keys, perSecond, decisions);
    const at = (share: number): number => latencies[Math.ceil(share * decisions) - 1] as number;
    return { p50: at(0.5), p99: at(0.99) };
  },
});
