// Fastify: an app-wide limit, an exempt route, and quotas as route config and as a decorator.
import Fastify, { type FastifyReply, type FastifyRequest } from 'fastify';
import { createLimiter } from 'tallygate';
import { Quota, rateLimit } from 'tallygate/fastify';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

class Reports {
  @Quota({ name: 'reports', limit: 2, window: 'month' })
  create(_request: FastifyRequest, reply: FastifyReply): void {
    reply.send({ report: 'ready' });
  }
}

const app = Fastify();
// With no `key`, the signed-in user pays, or else the client's address.
await app.register(rateLimit, { limiter, name: 'api', limit: 100, window: '1m' });

app.get('/health', { config: { rateLimit: false } }, async () => ({ healthy: true }));
app.post('/coupons', { config: { quota: { name: 'coupons', limit: 3, window: 'day' } } }, async (request) => ({
  leftToday: request.rateLimit?.limits[0]?.remaining,
}));
app.post('/reports', new Reports().create);

console.log(`Listening on ${await app.listen({ port: Number(PORT), host: '127.0.0.1' })}`);
