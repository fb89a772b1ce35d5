import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApolloDriver } from '@nestjs/apollo';
import { ForbiddenException, UseGuards } from '@nestjs/common';
import { Args, Context, GraphQLModule, Mutation, Query, ResolveField, Resolver } from '@nestjs/graphql';
import { Quota, SkipRateLimit, settle, TallygateModule } from 'tallygate/nestjs';
import { countAttempts } from '../support/local';
import { createClock, standing, useLimiters } from '../support/stores';
import { coded, heldHandler, until, useClients, warningsOf } from './support/client';
import { NEST_PLATFORMS, startNest } from './support/frameworks';

const coupons = { name: 'coupons', limit: 2, window: '1m' };
const clientOf = useClients();
const limiters = useLimiters();
const typeDefs =
  'type Shop { price: Int } type Query { shop: Shop claim(cost: Int): Int } type Mutation { claim(cost: Int): Int }';
const NONE = () => undefined;

describe.each(Object.keys(NEST_PLATFORMS))('GraphQL on Nest on %s', (platform) => {
  /** `on` has the decorators for the class and for each of its resolvers. */
  async function serve(on, { module = {}, schema = {}, claim = (_cost, _req) => 1, kind = Mutation } = {}) {
    const { type = NONE, mutation = NONE, field = NONE } = on;
    @Resolver('Shop')
    @type
    class Shop {
      @Query()
      shop() {
        return {};
      }
      @kind()
      @mutation
      claim(@Args('cost') cost, @Context('req') req) {
        return claim(cost, req);
      }
      @ResolveField()
      @field
      price() {
        return 5;
      }
    }
    const clock = createClock();
    const limiter = limiters({ clock });
    const warnings = warningsOf(limiter);
    const graphql = GraphQLModule.forRoot({
      driver: ApolloDriver,
      typeDefs,
      stopOnTerminationSignals: false,
      playground: false,
      includeStacktraceInErrorResponses: false,
      ...schema,
    });
    const imports = [TallygateModule.forRoot({ limiter, ...module }), graphql];
    const client = clientOf(await startNest({ imports, providers: [Shop] }, NEST_PLATFORMS[platform]()));
    return {
      ask: async (query) => (await client.post('/graphql').send({ query }).expect(200)).body,
      client,
      clock,
      limiter,
      warnings,
    };
  }
  const codesOf = ({ errors = [] }) => errors.map(({ extensions }) => extensions.code);

  test('@Quota charges each call of a resolver, aliases too, and refuses with an error that says when to come back', async () => {
    const { ask, warnings } = await serve({ mutation: Quota(coupons) });
    const { data, errors } = await ask('mutation { a: claim b: claim c: claim }');
    expect(data).toEqual({ a: 1, b: 1, c: null });
    expect(errors).toMatchObject([
      {
        message: 'Quota exceeded',
        path: ['c'],
        extensions: { code: 'TOO_MANY_REQUESTS', status: 429, retryAfterMs: 60_000, 'violated-policies': ['coupons'] },
      },
    ]);
    expect(await ask('{ shop { price } }')).toEqual({ data: { shop: { price: 5 } } });
    expect(warnings).toEqual([]);
  });

  test('a resolver waits with maxWait, and is not run once its client has hung up', async () => {
    const slots = { name: 'slots', key: 'all', limit: 1, algorithm: 'concurrency', hold: '1m' };
    const claim = jest.fn(() => 1);
    const { ask, client, limiter } = await serve({ mutation: Quota({ ...slots, maxWait: '20s' }) }, { claim });
    const held = await limiter.consume(slots);
    const [attempts, waits] = [countAttempts(limiter), []];
    limiter.on('wait', ({ status }) => waits.push(status));
    const { hangUp } = client.dial('/graphql', {}, { query: 'mutation { claim }' });
    await until(() => attempts.count > 0, true);
    hangUp();
    await until(() => waits, ['aborted']);
    const asking = ask('mutation { claim }');
    await held.refund();
    expect([await asking, claim.mock.calls.length]).toEqual([{ data: { claim: 1 } }, 1]);
  });

  test('a slot and a refund follow the resolver, not the request', async () => {
    const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m' };
    const mutation = Quota({ limits: [coupons, slots], refundIf: (status) => status === 403 });
    const claim = (cost) => cost ?? Promise.reject(new ForbiddenException());
    const { ask, limiter } = await serve({ mutation }, { module: { key: 'k' }, claim });
    const answer = await ask('mutation { a: claim b: claim(cost: 1) c: claim d: claim(cost: 2) }');
    expect(answer.data).toEqual({ a: null, b: 1, c: null, d: 2 });
    expect((await standing(limiter, { ...slots, key: 'k' })).used).toBe(0);
  });

  test('settle in a resolver settles that call, and not those that run beside it', async () => {
    const tokens = { name: 'tokens', limit: 1000, window: 'day', key: 'k', cost: 100, hold: '1m' };
    const { handler, calls, reached } = heldHandler();
    const claim = (cost, req) =>
      handler({})
        .then(() => settle(req, cost))
        .then(() => cost);
    const { ask, limiter } = await serve({ mutation: Quota(tokens) }, { claim, kind: Query });
    const answer = ask('{ a: claim(cost: 1) b: claim(cost: 20) }');
    await reached(2);
    for (const call of calls) call.answer();
    expect(codesOf(await answer)).toEqual([]);
    expect((await standing(limiter, tokens)).used).toBe(21);
  });

  const guarded = (options) => ({
    type: UseGuards({ canActivate: () => false }),
    mutation: Quota({ ...coupons, ...options }),
  });

  test.each([
    [{}, 'TOO_MANY_REQUESTS'],
    [{ key: (req) => req.user.id }, 'TOO_MANY_REQUESTS'],
    [{ beforeGuards: true }, 'TOO_MANY_REQUESTS'],
    [{ refundIf: (status) => status === 403 }, 'FORBIDDEN'],
  ])('a call that a guard turns away is counted (%#)', async (options, third) => {
    const { ask } = await serve(guarded(options));
    expect(codesOf(await ask('mutation { a: claim b: claim c: claim }'))).toEqual(['FORBIDDEN', 'FORBIDDEN', third]);
  });

  test('beforeGuards cannot go with a refund, on a quota or on the module', async () => {
    const early = { beforeGuards: true, refundIf: () => true };
    await expect(serve(guarded(early))).rejects.toEqual(coded('INVALID_OPTION', 'a second limit'));
    await expect(serve({}, { module: { ...coupons, ...early } })).rejects.toEqual(
      coded('INVALID_OPTION', 'a second limit'),
    );
  });

  test('the slot of a resolver that never returns is renewed only until its client leaves', async () => {
    const slots = { name: 'slots', key: 'all', limit: 1, algorithm: 'concurrency', hold: 30 };
    const { handler, reached } = heldHandler();
    const { client, limiter, clock } = await serve(
      { mutation: Quota(slots) },
      { claim: (_cost, req) => handler({ req }) },
    );
    const { hangUp } = client.dial('/graphql', {}, { query: 'mutation { claim }' });
    const { req } = await reached(1);
    const { socket } = req;
    clock.advance(29);
    await until(async () => (await limiter.peek(slots)).retryAfterMs, 30);
    hangUp();
    await until(() => socket.closed, true);
    await sleep(30);
    clock.advance(29);
    await sleep(30);
    expect((await limiter.peek(slots)).retryAfterMs).toBe(1);
  });

  test('a field resolver is limited where Nest runs interceptors for it, and named at the start where not', async () => {
    const three = '{ shop { a: price b: price c: price } }';
    const enhanced = await serve({ field: Quota(coupons) }, { schema: { fieldResolverEnhancers: ['interceptors'] } });
    expect([codesOf(await enhanced.ask(three)), enhanced.warnings]).toEqual([['TOO_MANY_REQUESTS'], []]);
    const fix = "fieldResolverEnhancers: ['interceptors']";
    await expect(serve({ field: Quota(coupons) })).rejects.toEqual(coded('INVALID_OPTION', fix));
    expect((await serve({ type: Quota(coupons) })).warnings).toEqual([coded('NOT_ENFORCED', fix)]);
    const { ask, warnings } = await serve({ type: Quota(coupons), field: SkipRateLimit() });
    expect([codesOf(await ask('{ a: shop { price } b: shop { price } c: shop { price } }')), warnings]).toEqual([
      ['TOO_MANY_REQUESTS'],
      [],
    ]);
  });

  test.each([
    [undefined, ['TOO_MANY_REQUESTS']],
    [false, []],
    [true, ['TOO_MANY_REQUESTS']],
  ])("with graphql: %s, the module's limit refuses %j of three top-level fields", async (graphql, codes) => {
    const { ask, warnings } = await serve(
      {},
      { module: { ...coupons, graphql }, schema: { fieldResolverEnhancers: ['interceptors'] } },
    );
    expect(codesOf(await ask('{ a: shop { price } b: shop { price } c: shop { price } }'))).toEqual(codes);
    expect(warnings).toEqual([]);
  });

  test("the module's limit lets a call with no HTTP request pass, with a warning", async () => {
    const { ask, warnings } = await serve({}, { module: coupons, schema: { context: () => ({ req: {} }) } });
    expect(codesOf(await ask('mutation { a: claim b: claim c: claim }'))).toEqual([]);
    expect(warnings).toEqual([coded('NOT_ENFORCED', 'no HTTP request')]);
  });

  test('onRefused, which has no response to write, is warned of', async () => {
    const { warnings } = await serve({ mutation: Quota({ ...coupons, onRefused: NONE }) });
    expect(warnings).toEqual([coded('IGNORED_OPTION', '"Shop.claim" has onRefused')]);
  });
});
