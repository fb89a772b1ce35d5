import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, lend, useFolders } from '../consumers/projects';
import { statuses, tally, useApps } from '../examples/apps';
import { eventually } from '../support/faults';
import { inTurn, times, useRedis } from '../support/stores';
import { blocksOf, read } from './markdown';

const [quickStart, ...uses] = blocksOf(read('README.md'), 'ts');
const LISTEN = `app.listen(Number(process.env.PORT), '127.0.0.1').on('listening', () => console.log('Listening on'));`;

const folder = useFolders();
const redis = useRedis();
const start = useApps();
let project = '';

/** The code runs as it is printed, but for its addresses. */
function swap(code, printed, used) {
  expect(code).toContain(printed);
  return code.replace(printed, used);
}

beforeAll(async () => {
  project = folder();
  lend(project, ['tallygate', 'express', '@types/express', '@types/node']);
  writeFileSync(join(project, 'start.mts'), swap(quickStart, 'app.listen(3000);', LISTEN));
  writeFileSync(join(project, 'uses.mts'), swap(uses.join('\n'), 'redis://localhost:6379', redis.server.url) + LISTEN);
  await compile(project, ['start.mts', 'uses.mts'], { noUncheckedIndexedAccess: true, skipLibCheck: true });
}, 120_000);

test('the one-line start admits 100 requests a minute', async () => {
  const app = await start(join(project, 'start.mjs'));
  expect(tally(await times(105, () => app.send('GET /')))).toEqual({ 200: 100, 429: 5 });
  await app.advance(60_000);
  expect(await app.send('GET /')).toMatchObject({ status: 200, body: 'Hello' });
});

test('the uses print what their comments say, and serve what their text says', async () => {
  const app = await start(join(project, 'uses.mjs'));
  const promised = [...uses.join('').matchAll(/^console\.log\(.*\); \/\/ (.*)$/gm)].map((match) => match[1]);
  await eventually(() => expect(app.stdout.split('\n')).toEqual([...promised, 'Listening on', '']));

  const coupons = await inTurn(4, () => app.send('POST /coupons'));
  expect(statuses(coupons)).toEqual([200, 200, 200, 429]);
  // It is 01:05 in Shanghai.
  expect(coupons[3].headers['retry-after']).toBe(String((22 * 60 + 55) * 60));

  expect(tally(await times(10, () => app.send('POST /buy/sneakers')))).toEqual({ 200: 2, 429: 8 });
  expect(await redis.server.admin.get('tg:1:{sneakers}:stock')).toBe('498');
  expect(app.stderr).toBe('');
});
