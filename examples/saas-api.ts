// A paid API: 10 requests a second and 1,000 a day for each user, and a monthly token budget for each organisation.
import Fastify, { type FastifyRequest } from 'fastify';
import { createLimiter } from 'tallygate';
import { quota } from 'tallygate/fastify';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

interface User {
  id: string;
  org: { id: string; monthlyTokens: number; subscribedAt: string };
}

interface Completion {
  Body: { prompt: string; maxTokens: number };
}

declare module 'fastify' {
  interface FastifyRequest {
    user: User;
  }
}

const acme: User['org'] = { id: 'acme', monthlyTokens: 5000, subscribedAt: '2026-01-15T00:00:00Z' };
const usersByApiKey: Map<unknown, User> = new Map([
  ['key-ada', { id: 'ada', org: acme }],
  ['key-bob', { id: 'bob', org: acme }],
]);

/** Stands in for a model: it echoes the prompt at one token a word, and fails on the word "crash". */
async function complete({ prompt, maxTokens }: Completion['Body']): Promise<{ text: string; tokens: number }> {
  const words = prompt.split(' ').slice(0, maxTokens);
  if (words.includes('crash')) throw new Error('The model is down.');
  return { text: words.join(' '), tokens: words.length };
}

const app = Fastify();

app.decorateRequest('user');
app.addHook('onRequest', async (request, reply) => {
  const user = usersByApiKey.get(request.headers['x-api-key']);
  if (!user) return reply.code(401).send({ error: 'Send your key in x-api-key.' });
  request.user = user;
});

const metered = quota<FastifyRequest<Completion>>({
  limiter,
  limits: [
    { name: 'burst', limit: 10, window: '1s' },
    { name: 'daily', limit: 1000, window: 'day' },
    {
      name: 'tokens',
      key: ({ user }) => user.org.id,
      limit: ({ user }) => user.org.monthlyTokens,
      window: 'month',
      anchor: ({ user }) => user.org.subscribedAt,
      cost: ({ body }) => body.maxTokens,
      hold: '5m',
    },
  ],
  idempotencyKey: ({ headers }) => headers['idempotency-key'],
  refundIf: (status) => status >= 500,
});

const body = {
  type: 'object',
  required: ['prompt', 'maxTokens'],
  properties: { prompt: { type: 'string' }, maxTokens: { type: 'integer', minimum: 1, maximum: 100_000 } },
};

app.post<Completion>('/completions', { schema: { body }, preHandler: metered }, async (request) => {
  const completion = await complete(request.body);
  await limiter.settle(request.rateLimit?.reservationId, completion.tokens);
  return completion;
});

app.get('/usage', async ({ user: { org } }) => {
  const budget = { name: 'tokens', key: org.id, limit: org.monthlyTokens, window: 'month', anchor: org.subscribedAt };
  const { limits, degraded } = await limiter.peek(budget);
  if (degraded) throw new Error('Usage is not available now.');
  return limits[0];
});

console.log(`Listening on ${await app.listen({ port: Number(PORT), host: '127.0.0.1' })}`);
