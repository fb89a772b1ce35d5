// Koa: an app-wide limit, an exempt route, and quotas as middleware and as a decorator.
import Router from '@koa/router';
import Koa, { type Context } from 'koa';
import { createLimiter } from 'tallygate';
import { Quota, quota, rateLimit } from 'tallygate/koa';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

class Reports {
  @Quota({ name: 'reports', limit: 2, window: 'month' })
  create(ctx: Context): void {
    ctx.body = { report: 'ready' };
  }
}

const router = new Router();
router.get('/health', (ctx) => {
  ctx.body = { healthy: true };
});
router.post('/coupons', quota({ name: 'coupons', limit: 3, window: 'day' }), (ctx) => {
  ctx.body = { leftToday: ctx.state.rateLimit?.limits[0]?.remaining };
});
router.post('/reports', new Reports().create);

const app = new Koa();
// With no `key`, the signed-in user pays, or else the client's address.
app.use(rateLimit({ limiter, name: 'api', limit: 100, window: '1m', skip: (ctx) => ctx.path === '/health' }));
app.use(router.routes());

app.listen(Number(PORT), '127.0.0.1', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
