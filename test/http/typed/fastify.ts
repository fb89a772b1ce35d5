import type { Server } from 'node:http';
import Fastify, { type FastifyReply, type FastifyRequest } from 'fastify';
import type { Decision } from 'tallygate';
import { ipKey, Quota, quota, rateLimit } from 'tallygate/fastify';
import { coupons, reports, stoppedLimiter, typeOf } from './common.js';

interface Purchase {
  Params: { sku: string };
}

class Reports {
  readonly #title: string = 'report';

  @Quota({ ...reports, limit: (request) => String(request.headers['x-limit']) })
  async create(request: FastifyRequest, _reply: FastifyReply): Promise<object> {
    typeOf(request.rateLimit).is<Decision | undefined>();
    return { title: this.#title, remaining: request.rateLimit?.limits[0]?.remaining };
  }
}

export async function start(): Promise<Server> {
  const controller = new Reports();
  const app = Fastify();
  await app.register(rateLimit, {
    limiter: stoppedLimiter(),
    hook: 'preHandler',
    key(request) {
      typeOf(request).is<FastifyRequest>();
      return request.headers['x-user'] ?? ipKey(request.ip);
    },
    onRefused(_request, reply) {
      typeOf(reply).is<FastifyReply>();
      return reply.send({ refused: true });
    },
  });
  app.post('/reports', controller.create.bind(controller));
  app.get('/health', { config: { rateLimit: false } }, async () => 'ok');
  app.post('/coupons', { config: { quota: { ...coupons, key: (request) => request.ip } } }, async () => 'ok');
  app.post('/hook', { preHandler: [quota({ ...coupons, key: (request) => request.ip })] }, async () => 'ok');
  const key = (request: FastifyRequest<Purchase>): string => request.params.sku;
  app.post<Purchase>('/buy/:sku', { preHandler: quota({ ...coupons, key }) }, async ({ params }) => params.sku);
  app.post<Purchase>('/plain/:sku', { preHandler: quota(coupons) }, async ({ params }) => params.sku);
  await app.listen({ port: 0, host: '127.0.0.1' });
  return app.server;
}
