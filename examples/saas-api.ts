// A paid API. Each organisation has a monthly plan of tokens, with rollover, top-ups, overage and a statement.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify, { type FastifyRequest } from 'fastify';
import { type Account, createLimiter, definePlans } from 'tallygate';
import { quota, settle } from 'tallygate/fastify';

const { PORT = '3000', REDIS_URL, WEBHOOK_KEY = 'key-billing' } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

type Completion = { Body: { prompt: string; maxTokens: number } };
type Payment = { Body: { id: string; org: string; tokens?: number; plan?: string } };

declare module 'fastify' {
  interface FastifyRequest {
    user: { id: string; org: string };
  }
}

// These two stand in for your database.
const accounts: Map<string, Account> = new Map([['acme', { plan: 'free', anchor: '2026-01-15' }]]);
const users: Map<unknown, FastifyRequest['user']> = new Map(
  ['ada', 'bob'].map((id) => [`key-${id}`, { id, org: 'acme' }]),
);

/** Stands in for a model: it echoes the prompt at one token a word, fails on "crash" and takes ten minutes to "ponder". */
async function* generate({ prompt, maxTokens }: Completion['Body']): AsyncGenerator<string> {
  for (const word of prompt.split(' ').slice(0, maxTokens)) {
    if (word === 'crash') throw new Error('The model is down.');
    const readyAt = Date.now() + (word === 'ponder' ? 600_000 : 0);
    while (Date.now() < readyAt) await sleep(50);
    yield word;
  }
}

const { tokens } = definePlans({
  limits: { tokens: { window: 'month', hold: '5m', retain: '400d', journal: true, credits: true, notifyAt: ['80%'] } },
  plans: {
    free: { tokens: 5000 },
    pro: { tokens: { limit: 20_000, rollover: 10_000, overage: 5000 } },
  },
  account: (org) => accounts.get(org),
});

const metered = quota<FastifyRequest<Completion>>({
  limiter,
  limits: [
    { name: 'burst', limit: 10, window: '1s' },
    { name: 'daily', limit: 1000, window: 'day' },
    { ...tokens, key: ({ user }) => user.org, cost: ({ body }) => body.maxTokens },
  ],
  label: ({ user }) => user.id,
  idempotencyKey: ({ headers }) => headers['idempotency-key'],
  refundIf: (status) => status >= 500,
});

limiter.on('threshold', ({ key, mark }) => console.log(`Mail to ${key}: you have used ${mark} of your tokens.`));

const app = Fastify().decorateRequest('user');

app.addHook('onRequest', async (request, reply) => {
  const key = request.headers['x-api-key'];
  const user = users.get(key);
  if (request.routeOptions.url === '/webhook' ? key !== WEBHOOK_KEY : !user) return reply.code(401).send();
  if (user) request.user = user;
});

const body = {
  type: 'object',
  required: ['prompt', 'maxTokens'],
  properties: { prompt: { type: 'string' }, maxTokens: { type: 'integer', minimum: 1, maximum: 100_000 } },
};

app.post<Completion>('/completions', { schema: { body }, preHandler: metered }, async (request) => {
  const words: string[] = await Readable.from(generate(request.body)).toArray();
  await settle(request, { tokens: words.length });
  return { text: words.join(' '), tokens: words.length };
});

function billedStream(request: FastifyRequest<Completion>): Readable {
  let made = 0;
  let billed: Promise<unknown> | undefined;
  const bill = (): Promise<unknown> => (billed ??= settle(request, { tokens: made }));
  async function* lines(): AsyncGenerator<string> {
    for await (const word of generate(request.body)) {
      made++;
      yield `${word}\n`;
    }
    await bill();
  }
  return Readable.from(lines()).once('close', () => bill().catch(console.error));
}

app.post<Completion>('/streams', { schema: { body }, preHandler: metered }, (request, reply) =>
  reply.type('text/plain').send(billedStream(request)),
);

app.post<Payment>('/webhook', async ({ body: { id, org, tokens: amount, plan } }) => {
  if (plan) accounts.set(org, { ...accounts.get(org), plan });
  return amount ? limiter.credits({ ...tokens, key: org }).add({ id, amount }) : { plan };
});

app.get('/usage', async ({ user }, reply) => {
  const { limits, degraded } = await limiter.peek({ ...tokens, key: user.org });
  return degraded ? reply.code(503).send() : limits[0];
});

app.get('/statement', async ({ user }) => {
  const lastMonth = (await limiter.usage({ ...tokens, key: user.org })).at(-2);
  const lines = limiter.journal({ ...tokens, key: user.org }, { from: lastMonth?.start, to: lastMonth?.end });
  return { ...lastMonth, lines: await Readable.from(lines).toArray() };
});

console.log(`Listening on ${await app.listen({ port: Number(PORT), host: '127.0.0.1' })}`);
