import type { Server } from 'node:http';
import express, { type NextFunction, type Request, type Response } from 'express';
import type { Decision } from 'tallygate';
import { ipKey, Quota, quota, rateLimit } from 'tallygate/express';
import { coupons, reports, stoppedLimiter, typeOf } from './common.js';

class Reports {
  readonly #title: string = 'report';

  @Quota({ ...reports, limit: (req) => req.get('x-limit') })
  async create(req: Request, res: Response, _next: NextFunction): Promise<void> {
    res.json({ title: this.#title, remaining: req.rateLimit?.limits[0]?.remaining });
  }
}

export function start(): Server {
  const limiter = stoppedLimiter();
  const stock = limiter.counter({ name: 'stock', lower: 0, upper: 9 });
  const controller = new Reports();
  const app = express().set('env', 'test');
  app.use(
    rateLimit({
      limiter,
      key(req) {
        typeOf(req).is<Request>();
        return req.get('x-user') ?? ipKey(req.ip);
      },
      onRefused(_req, res, decision) {
        typeOf(res).is<Response>();
        typeOf(decision).is<Decision>();
        res.json({ refused: true });
      },
    }),
  );
  app.post('/reports', controller.create.bind(controller));
  app.post(
    '/buy/:sku',
    quota({
      limits: [coupons, { counter: stock, key: (req) => req.params.sku }],
      refundIf: (status, req) => status >= 500 && req.secure,
    }),
    (req, res) => {
      typeOf(req.params.sku).is<string>();
      typeOf(req.query).is<Request['query']>();
      typeOf(req.body).is<Request['body']>();
      typeOf(req.rateLimit).is<Decision | undefined>();
      res.end();
    },
  );
  app.post('/own', quota({ ...coupons, key: (req: Request & { team: string }) => req.team }));
  app.post('/params/:id', quota({ ...coupons, key: (req: Request<{ id: string }>) => req.params.id }));
  app.post('/typed', quota(coupons), (req: Request<object, object, { a: 1 }, { page: number }>, res: Response) => {
    res.json(req.query.page);
  });
  return app.listen(0, '127.0.0.1');
}

// @ts-expect-error: a peer's option.
export const misspelt = (): unknown => rateLimit({ limit: 1, windowMs: 1000 });
// @ts-expect-error: an object is no key.
export const badKey = (): unknown => quota({ ...coupons, key: (req) => req.headers });
