import { eventually } from '../support/faults';
import { times } from '../support/stores';
import { tally, useFleet } from './apps';

const shop = useFleet('flash-sale.js');
const STOCK_KEY = 'tg:1:{sneakers}:stock';
const buy = (user, query = '') => shop.send(`POST /buy/sneakers${query}`, { 'x-user': user });
const stock = async () => (await shop.send('GET /stock/sneakers', { 'x-user': 'anyone' })).body.stock;
const restock = (user, quantity) => shop.send(`POST /restock/sneakers?quantity=${quantity}`, { 'x-user': user });

beforeEach(() => shop.redis.server.admin.set(STOCK_KEY, 100));

test('the first process stocks 100, and a later one leaves what is left', async () => {
  await shop.redis.server.admin.del(STOCK_KEY);
  await shop.startAnother();
  expect(tally(await times(30, (index) => buy(`buyer${index}`)))).toEqual({ 200: 30 });
  await shop.startAnother();
  expect(await stock()).toBe(70);
});

test('130 buyers get 100 items, and 30 more get a restock of 20', async () => {
  expect(tally(await times(130, (index) => buy(`early${index}`)))).toEqual({ 200: 100, 409: 30 });
  expect((await restock('ada', 20)).status).toBe(403);
  expect((await restock('admin', 20)).body).toEqual({ stock: 20 });
  expect(tally(await times(30, (index) => buy(`late${index}`)))).toEqual({ 200: 20, 409: 10 });
  expect(await stock()).toBe(0);
});

test('a buyer who sends 20 orders at once gets 2, and the rest take no stock', async () => {
  expect(tally(await times(20, () => buy('ada')))).toEqual({ 200: 2, 429: 18 });
  expect(await stock()).toBe(98);
});

test('an order for more than is left costs the buyer none of their allowance', async () => {
  await shop.redis.server.admin.set(STOCK_KEY, 1);
  expect(await buy('ada', '?quantity=2')).toMatchObject({ status: 409, body: { error: 'Not enough left.' } });
  await restock('admin', 1);
  expect((await buy('ada', '?quantity=2')).body).toEqual({ bought: 2 });
});

test('a declined card puts the items and the allowance back', async () => {
  expect((await buy('ada', '?quantity=2&card=declined')).status).toBe(402);
  await eventually(async () => expect(await stock()).toBe(100));
  expect((await buy('ada', '?quantity=2')).status).toBe(200);
});

test('an item that was never stocked is not found, rather than sold out', async () => {
  expect((await shop.send('POST /buy/boots', { 'x-user': 'ada' })).status).toBe(404);
});

test('a bad quantity or a nameless buyer takes nothing', async () => {
  const responses = await Promise.all(['0', '-1', '1.5', 'two', ''].map((each) => buy('ada', `?quantity=${each}`)));
  expect(tally([...responses, await buy('')])).toEqual({ 400: 5, 401: 1 });
  expect(await stock()).toBe(100);
});

describe('a cart', () => {
  const MINUTE = 60_000;
  // The example's table of carts is in one process.
  const send = (line, user) => shop.apps[0].send(line, { 'x-user': user });
  const fill = async (user, quantity) => (await send(`POST /carts/sneakers?quantity=${quantity}`, user)).body.id;
  const pay = async (id) => (await send(`POST /webhooks/paid/${id}`, 'payments')).body.outcome;

  test('is sold once, however often and however late its webhook is sent again', async () => {
    const id = await fill('ada', 2);
    expect((await send(`POST /webhooks/paid/${id}`, 'ada')).status).toBe(403);
    expect(await times(5, () => pay(id))).toEqual(Array(5).fill('sold'));
    await shop.advance(3 * 24 * 60 * MINUTE);
    expect([await pay(id), await stock()]).toEqual(['sold', 98]);
  });

  test('is changed and extended within the buyer’s allowance', async () => {
    const id = await fill('ada', 1);
    await shop.advance(9 * MINUTE);
    expect((await send(`PATCH /carts/${id}?quantity=2`, 'bob')).status).toBe(404);
    expect((await send(`PATCH /carts/${id}?quantity=3`, 'ada')).body).toEqual({ status: 'refused' });
    expect((await send(`PATCH /carts/${id}?quantity=2`, 'ada')).body).toEqual({ status: 'amended' });
    await shop.advance(9 * MINUTE);
    expect(await stock()).toBe(98);
    await shop.advance(MINUTE);
    expect(await stock()).toBe(100);
  });

  test('that is paid after its hold is sold if the items are still there, and otherwise refunded', async () => {
    await shop.redis.server.admin.set(STOCK_KEY, 4);
    const [first, second] = [await fill('ada', 2), await fill('bob', 2)];
    await shop.advance(11 * MINUTE);
    await buy('cy');
    expect([await pay(first), await pay(second), await stock()]).toEqual(['sold', 'refund the payment', 1]);
    await shop.redis.server.admin.set(STOCK_KEY, 9);
    expect([await pay(second), await stock()]).toEqual(['refund the payment', 9]);
  });

  test('that is first paid days after it lapsed is neither sold nor refunded on a guess', async () => {
    const id = await fill('ada', 2);
    await shop.advance(2 * 24 * 60 * MINUTE);
    expect([await pay(id), await stock()]).toEqual(['check the order by hand', 100]);
  });

  test('that is returned gives back its items and the allowance, once', async () => {
    const id = await fill('ada', 2);
    await pay(id);
    expect(tally(await times(4, () => send(`POST /returns/${id}`, 'admin')))).toEqual({ 200: 4 });
    expect(await stock()).toBe(100);
    expect(tally(await times(3, () => buy('ada')))).toEqual({ 200: 2, 429: 1 });
  });

  test('is part of what the database counts on the shelf', async () => {
    await fill('ada', 2);
    expect((await send('PUT /stock/sneakers?onShelf=40', 'admin')).body).toEqual({ value: 38, held: 2, exists: true });
    await shop.advance(10 * MINUTE);
    expect(await stock()).toBe(40);
  });
});
