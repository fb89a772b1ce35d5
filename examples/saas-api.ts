// A paid API: 10 requests a second and 1,000 a day for each user, and a monthly token budget for each organisation,
// with a usage page, an invoice and a warning at 80%.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify, { type FastifyRequest } from 'fastify';
import { createLimiter, type Limit } from 'tallygate';
import { quota, settle } from 'tallygate/fastify';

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

/** Stands in for a model: it echoes the prompt at one token a word, fails on "crash" and takes ten minutes to "ponder". */
async function* generate({ prompt, maxTokens }: Completion['Body']): AsyncGenerator<string> {
  for (const word of prompt.split(' ').slice(0, maxTokens)) {
    if (word === 'crash') throw new Error('The model is down.');
    const readyAt = Date.now() + (word === 'ponder' ? 600_000 : 0);
    while (Date.now() < readyAt) await sleep(50);
    yield word;
  }
}

const app = Fastify();

app.decorateRequest('user');
app.addHook('onRequest', async (request, reply) => {
  const user = usersByApiKey.get(request.headers['x-api-key']);
  if (!user) return reply.code(401).send({ error: 'Send your key in x-api-key.' });
  request.user = user;
});

const daily = { name: 'daily', limit: 1000, window: 'day', retain: '30d' };
const tokens = {
  name: 'tokens',
  window: 'month',
  hold: '5m',
  retain: '90d',
  journal: true,
  notifyAt: ['80%', '100%'],
};

const metered = quota<FastifyRequest<Completion>>({
  limiter,
  limits: [
    { name: 'burst', limit: 10, window: '1s' },
    daily,
    {
      ...tokens,
      key: ({ user }) => user.org.id,
      limit: ({ user }) => user.org.monthlyTokens,
      anchor: ({ user }) => user.org.subscribedAt,
      cost: ({ body }) => body.maxTokens,
    },
  ],
  label: ({ user }) => user.id,
  idempotencyKey: ({ headers }) => headers['idempotency-key'],
  refundIf: (status) => status >= 500,
});

limiter.on('threshold', ({ key, mark }) => console.log(`Mail to ${key}: you have used ${mark} of your tokens.`));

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

function budgetOf({ org }: User): Limit {
  return { ...tokens, key: org.id, limit: org.monthlyTokens, anchor: org.subscribedAt };
}

app.get('/usage', async ({ user }) => {
  const [{ limits, degraded }, months, days] = await Promise.all([
    limiter.peek(budgetOf(user)),
    limiter.usage(budgetOf(user)),
    limiter.usage({ ...daily, key: user.id }),
  ]);
  if (degraded) throw new Error('Usage is not available now.');
  return { ...limits[0], lastMonth: months.at(-2)?.used, requestsByDay: days.map(({ used }) => used) };
});

app.get('/invoice', async ({ user }) => {
  const lastMonth = (await limiter.usage(budgetOf(user))).at(-2);
  if (!lastMonth) throw new Error('retain is shorter than a month.');
  const { start: from, end: to, used: total } = lastMonth;
  const byUser = new Map<string, number>();
  for await (const { label = 'other', amount } of limiter.journal(budgetOf(user), { from, to })) {
    byUser.set(label, (byUser.get(label) ?? 0) + amount);
  }
  return { from, to, total, byUser: Object.fromEntries(byUser) };
});

console.log(`Listening on ${await app.listen({ port: Number(PORT), host: '127.0.0.1' })}`);
