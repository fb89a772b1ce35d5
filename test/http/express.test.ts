import express5 from 'express';
import express4 from 'express4';
import { Quota, quota, rateLimit } from 'tallygate/express';
import { createClock, useLimiters } from '../support/stores';
import { listen, statuses, until, useClients } from './support/client';

const api = { name: 'api', limit: 1, window: '1m' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const ok = (_req, res) => res.end();

test('@Quota goes on methods only', () => {
  const refusal = expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining('on a method') });
  expect(() => Quota(api)(class {})).toThrow(refusal);
  expect(() => Quota(api)(class {}, { kind: 'class' })).toThrow(refusal);
  expect(() => Quota(api)(undefined, { kind: 'field' })).toThrow(refusal);
});

describe.each([
  ['Express 5', express5],
  ['Express 4', express4],
])('%s', (_name, express) => {
  test('a user is also found at req.auth, and in the payload there', async () => {
    const auths = [{ sub: 'ann' }, { payload: { sub: 'ann' } }, { id: 'bob' }];
    const signIn = (req, _res, next) => {
      req.auth = auths.shift();
      next();
    };
    const client = clientOf(await listen(express().use(signIn, rateLimit({ ...api, limiter: limiters() }), ok)));
    expect(await statuses(3, () => client.get())).toEqual([200, 429, 200]);
  });

  test('a function that trusts every proxy gets the warning too', async () => {
    const codes = [];
    const limiter = limiters().on('warning', ({ code }) => codes.push(code));
    const app = express().set('trust proxy', () => true);
    await clientOf(await listen(app.use(rateLimit({ ...api, limiter }), ok))).get();
    expect(codes).toEqual(['TRUST_PROXY']);
  });

  test('a quota in a router of a mounted app inherits from the outer app', async () => {
    const inner = express().use(express.Router().get('/', quota(api), ok));
    const client = clientOf(
      await listen(
        express()
          .use(rateLimit({ limiter: limiters() }))
          .use('/v1', inner),
      ),
    );
    expect(await statuses(2, () => client.get('/v1'))).toEqual([200, 429]);
  });

  test('a request that was answered while it was being decided raises no error, frees its slot and starts no work', async () => {
    const limiter = limiters();
    const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
    const timeOut = async ({ res }) => void res.status(504).end();
    const [errors, decisions] = [[], []];
    limiter.on('decision', ({ allowed }) => decisions.push(allowed));
    const handler = jest.fn();
    const app = express().use(rateLimit({ limiter, limits: [api, slots], skip: timeOut }), handler);
    const client = clientOf(await listen(app.use((error, _req, _res, _next) => errors.push(error))));
    expect(await statuses(2, () => client.get())).toEqual([504, 504]);
    await until(() => decisions, [true, false]);
    expect((await limiter.peek(slots)).allowed).toBe(true);
    expect(errors).toEqual([]);
    expect(handler).not.toHaveBeenCalled();
  });

  test('a decorated handler that rejects reaches the error handler, and is refunded', async () => {
    class Reports {
      @Quota({ ...api, limiter: limiters(), refundIf: (status) => status >= 500 })
      async create() {
        throw new Error('failed');
      }
    }
    const app = express().set('env', 'test').use(new Reports().create);
    const client = clientOf(await listen(app));
    expect(await statuses(2, () => client.get())).toEqual([500, 500]);
  });
});
