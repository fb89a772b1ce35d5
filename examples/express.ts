// Express: an app-wide limit, an exempt route, and quotas as middleware and as a decorator.
import express, { type Request, type Response } from 'express';
import { createLimiter } from 'tallygate';
import { Quota, quota, rateLimit } from 'tallygate/express';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

class Reports {
  @Quota({ name: 'reports', limit: 2, window: 'month' })
  create(_req: Request, res: Response): void {
    res.json({ report: 'ready' });
  }
}

const app = express();
// With no `key`, the signed-in user pays, or else the client's address.
app.use(rateLimit({ limiter, name: 'api', limit: 100, window: '1m', skip: (req) => req.path === '/health' }));

app.get('/health', (_req, res) => {
  res.json({ healthy: true });
});
app.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), (req, res) => {
  res.json({ leftToday: req.rateLimit?.limits[0]?.remaining });
});
app.post('/reports', new Reports().create);

app.listen(Number(PORT), '127.0.0.1').on('listening', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
