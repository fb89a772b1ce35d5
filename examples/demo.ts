// A tour of Tallygate: an app-wide limit, a daily quota, stock, a balance and the console. `npm start` runs it.
import express, { type NextFunction, type Request, type Response } from 'express';
import { createLimiter, type Key, TallygateError } from 'tallygate';
import { createConsole } from 'tallygate/console';
import { ipKey, quota, rateLimit } from 'tallygate/express';
import { clock, fillPastHour, fillPastYear, findCustomers, keepBusy, SAMPLE_LIMITS } from './demo-samples.js';

const { PORT = '3000', HOST = '127.0.0.1', REDIS_URL } = process.env;
const limiter = createLimiter({ clock, ...(REDIS_URL && { redis: REDIS_URL }) });

const api = { name: 'api', limit: 100, window: '1m' };
const coupons = { name: 'coupons', limit: 3, window: 'day' };
const seats = limiter.counter({ name: 'seats', hold: '10m', retain: '30d', journal: true });
const stock = limiter.counter({ name: 'stock', lower: 0 });
const points = limiter.counter({ name: 'points', lower: 0, policy: 'clamp' });
// With `ifAbsent`, a restart or a second process does not fill the shelf again.
await stock.set('widget', 5, { ifAbsent: true }).catch((error: Error) => {
  console.error(`${error.message}\nCheck REDIS_URL, or unset it to count in memory.`);
  process.exit(1);
});

/** A real app takes the user from its session: anyone can send any header. */
const userOf = (req: Request): Key => req.get('x-user') || ipKey(req.ip);

/** A real app asks its own sign-in. This one trusts a browser on the same machine, under a name that no site can have. */
const isLocal = (req: Request): boolean =>
  /^(::1|(::ffff:)?127\.0\.0\.1)$/.test(req.ip ?? '') && ['127.0.0.1', 'localhost', '[::1]'].includes(req.hostname);

const isFirstRun = await fillPastYear(limiter);
const support = createConsole({
  limiter,
  limits: [...SAMPLE_LIMITS, api, coupons],
  counters: [seats, stock, points],
  authorize: (req: Request) => isLocal(req) && { user: 'you@example.com', canChange: true },
  search: findCustomers,
});
if (isFirstRun) await fillPastHour(limiter, seats);
keepBusy(limiter, seats);

const app = express();
app.use('/admin/limits', support.node);
app.use(rateLimit({ limiter, ...api, key: userOf }));

app.get('/', (req, res) => {
  res.json(req.rateLimit?.limits[0]);
});

app.post('/coupons', quota(coupons), (req, res) => {
  res.json({ coupon: 'WELCOME10', leftToday: req.rateLimit?.limits[0]?.remaining });
});

app.get('/stock', async (_req, res) => {
  res.json({ stock: await stock.get('widget') });
});

app.post('/buy', async (_req, res) => {
  const { ok, value } = await stock.add('widget', -1);
  res.status(ok ? 200 : 409).json({ sold: ok, stock: value });
});

app.get('/points', async (req, res) => {
  res.json({ points: await points.get(userOf(req)) });
});

app.post('/points/:delta', async (req, res) => {
  const { value, applied } = await points.add(userOf(req), req.params.delta);
  res.json({ points: value, applied });
});

app.use((error: unknown, _req: Request, res: Response, next: NextFunction) => {
  if (!(error instanceof TallygateError)) return next(error);
  res.status(error.code.startsWith('INVALID_') ? 400 : 503).json({ code: error.code, message: error.message });
});

const url = `http://${HOST}:${PORT}`;
const curl = (method: string, path: string): string =>
  `curl -s -X ${method} -H 'x-user: ada' -w ' %{http_code}\\n' ${url}${path}`;

app.listen(Number(PORT), HOST).on('listening', () => {
  console.log(`Listening on ${url}, counting ${REDIS_URL ? 'in Redis' : 'in memory (set REDIS_URL to use Redis)'}.

# The console, with sample customers: ${url}/admin/limits

# Every request counts against 100 a minute for its user
${curl('GET', '/')}

# 3 coupons a day for each user: 200, 200, 200, 429
for i in 1 2 3 4; do ${curl('POST', '/coupons')}; done

# 5 in stock for 6 buyers: the last gets 409
for i in 1 2 3 4 5 6; do ${curl('POST', '/buy')}; done

# Earn 30 points, then lose 50: the balance stops at 0
${curl('POST', '/points/30')}
${curl('POST', '/points/-50')}
`);
});
