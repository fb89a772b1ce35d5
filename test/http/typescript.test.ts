import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { useClients } from './support/client';

const TSC = join(__dirname, '../../node_modules/typescript/bin/tsc');
const clientOf = useClients();

describe.each([
  ['standard', 'tsconfig.json'],
  ['legacy', 'tsconfig.legacy.json'],
])('apps that tsc compiles with %s decorators', (mode, config) => {
  let compiled = {};
  beforeAll(() => {
    compiled = spawnSync(process.execPath, [TSC, '--project', join(__dirname, 'typed', config)], { encoding: 'utf8' });
  }, 120_000);

  test("need no cast, and their callbacks get the framework's own types", () => {
    expect({ status: compiled.status, output: compiled.stdout + compiled.stderr }).toEqual({ status: 0, output: '' });
  });

  test.each(['express', 'koa', 'fastify'])('limit a method with @Quota on %s', async (framework) => {
    const server = await require(`./typed/dist/${mode}/${framework}`).start();
    if (!server.listening) await once(server, 'listening');
    const client = clientOf(server);
    const create = (user, limit) => client.post('/reports', { 'x-user': user, 'x-limit': limit });
    await create('ann', 1).expect(200, { title: 'report', remaining: 0 });
    await create('ann', 1)
      .expect(429, { refused: true })
      .expect('retry-after', String(31 * 86_400));
    await create('bob', 5).expect(200, { title: 'report', remaining: 4 });
    await create('bob', 'many').expect(500);
  });
});
