// Prometheus metrics for an Express API that is trying out a tighter limit in shadow.
import express from 'express';
import { Registry } from 'prom-client';
import { createLimiter } from 'tallygate';
import { quota, rateLimit } from 'tallygate/express';
import { collectMetrics } from 'tallygate/prometheus';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter({ ...(REDIS_URL && { redis: REDIS_URL }), onStoreError: 'memory' });
const points = limiter.counter({ name: 'points', upper: 100, policy: 'clamp' });

const registry = new Registry();
collectMetrics(limiter, { registry });

const app = express();
// Before the limit, so that scrapes are neither counted nor refused.
app.get('/metrics', async (_req, res) => {
  res.type(registry.contentType).send(await registry.metrics());
});

app.use(
  rateLimit({
    limiter,
    // A stand-in for your authentication: anyone can send this header.
    key: (req) => req.get('x-user') || 'guest',
    limits: [
      { name: 'api', limit: 100, window: '1m' },
      { name: 'api-tighter', limit: 5, window: '1m', shadow: true },
    ],
  }),
);
app.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), async (req, res) => {
  const { value } = await points.add(req.get('x-user') || 'guest', 40);
  res.json({ points: value });
});

app.listen(Number(PORT), '127.0.0.1').on('listening', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
