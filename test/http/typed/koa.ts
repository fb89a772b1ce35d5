import type { Server } from 'node:http';
import Router, { type RouterContext } from '@koa/router';
import Koa, { type Context } from 'koa';
import type { Decision } from 'tallygate';
import { ipKey, Quota, quota, rateLimit } from 'tallygate/koa';
import { coupons, reports, stoppedLimiter, typeOf } from './common.js';

class Reports {
  readonly #title: string = 'report';

  @Quota({ ...reports, limit: (ctx) => ctx.get('x-limit') })
  create(ctx: Context): void {
    typeOf(ctx.state.rateLimit).is<Decision | undefined>();
    ctx.body = { title: this.#title, remaining: ctx.state.rateLimit?.limits[0]?.remaining };
  }
}

export function start(): Server {
  const controller = new Reports();
  const app = new Koa();
  app.silent = true;
  app.use(
    rateLimit({
      limiter: stoppedLimiter(),
      key(ctx) {
        typeOf(ctx).is<Context>();
        return ctx.get('x-user') || ipKey(ctx.ip);
      },
      onRefused(ctx, decision) {
        typeOf(decision).is<Decision>();
        ctx.body = { refused: true };
      },
    }),
  );
  const router = new Router();
  router.post('/reports', (ctx) => controller.create(ctx));
  router.post('/buy/:sku', quota({ ...coupons, key: (ctx) => ctx.params.sku }));
  router.post('/own/:sku', quota({ ...coupons, key: (ctx: RouterContext) => ctx.params.sku }));
  new Koa<{ team: string }>().use(quota(coupons));
  return app.use(router.routes()).listen(0, '127.0.0.1');
}
