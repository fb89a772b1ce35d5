// A flash sale: 100 in stock and 2 for each buyer, taken together or not at all, at once or through a cart.
import { randomUUID } from 'node:crypto';
import express, { type Request, type RequestHandler } from 'express';
import { createLimiter } from 'tallygate';
import { quota, settle } from 'tallygate/express';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

const purchases = { name: 'purchases', limit: 2, window: 'day', hold: '10m' };
const stock = limiter.counter({ name: 'stock', lower: 0, mustExist: true, hold: '10m' });
await stock.set('sneakers', 100, { ifAbsent: true });

interface Cart {
  id: string;
  buyer: string;
  sku: string;
  quantity: number;
  reservationId: string;
  openedAt: number;
  state: 'open' | 'lapsed' | 'paid' | 'returned';
}

/** For so long after a hold, Tallygate remembers that it lapsed. */
const DAY_MS: number = 86_400_000;

/** Stands in for a table in your database, which every process would share. */
const carts: Map<unknown, Cart> = new Map();

// A real shop takes the buyer from its session: anyone can send any header.
const userOf = (req: Request): string => req.get('x-user') ?? '';
const quantityOf = (req: Request): number => Number(req.query.quantity ?? 1);
const isQuantity = (quantity: number): boolean => Number.isSafeInteger(quantity) && quantity > 0;

const purchase = quota({
  limiter,
  key: userOf,
  limits: [
    { ...purchases, cost: quantityOf },
    { counter: stock, key: (req) => req.params.sku, cost: quantityOf },
  ],
  refundIf: (status) => status >= 400,
  onRefused(_req, res, { reason, limits: [allowance] }) {
    if (reason === 'missing') res.status(404).json({ error: 'Not on sale.' });
    else if (allowance?.allowed) res.status(409).json({ error: 'Not enough left.' });
    else res.json({ error: 'At most 2 for each buyer.' });
  },
});

const app = express();

app.use((req, res, next) => {
  if (!userOf(req)) res.status(401).json({ error: 'Say who you are in x-user.' });
  else if (!isQuantity(quantityOf(req))) res.status(400).json({ error: 'quantity is a whole number from 1.' });
  else next();
});

function only(user: string): RequestHandler<Record<'id' | 'sku', string>> {
  return (req, res, next) => (userOf(req) === user ? next() : res.status(403).json({ error: `Only ${user} may.` }));
}

app.post('/buy/:sku', purchase, async (req, res) => {
  // Payment goes here. If it fails, `refundIf` puts the items back on sale.
  if (req.query.card === 'declined') return res.status(402).json({ error: 'The card was declined.' });
  await settle(req);
  res.json({ bought: quantityOf(req) });
});

app.post('/carts/:sku', async (req, res) => {
  const [id, buyer, sku, quantity] = [randomUUID(), userOf(req), req.params.sku, quantityOf(req)];
  const lines = [
    { ...purchases, key: buyer, cost: quantity },
    { counter: stock, key: sku, cost: quantity },
  ];
  const { allowed, reason, reservationId } = await limiter.reserve(lines, { label: id });
  if (!allowed) return res.status(reason === 'store-error' ? 503 : 409).json({ reason });
  carts.set(id, { id, buyer, sku, quantity, reservationId, openedAt: Date.now(), state: 'open' });
  res.json({ id });
});

app.patch('/carts/:id', async (req, res) => {
  const cart = carts.get(req.params.id);
  if (cart?.buyer !== userOf(req)) return res.status(404).json({ error: 'No such cart.' });
  const { status } = await limiter.amend(cart.reservationId, { hold: '10m', costs: quantityOf(req) });
  if (status === 'amended') cart.quantity = quantityOf(req);
  res.status(status === 'amended' ? 200 : 409).json({ status });
});

app.post('/webhooks/paid/:id', only('payments'), async (req, res) => {
  const cart = carts.get(req.params.id);
  if (!cart) return res.status(404).json({ error: 'No such cart.' });
  if (cart.state === 'open') {
    const { closedBy } = await limiter.settle(cart.reservationId);
    const isForgotten = closedBy === 'unknown' && Date.now() - cart.openedAt >= DAY_MS;
    if (isForgotten) return res.json({ outcome: 'check the order by hand' });
    cart.state = closedBy === 'lapse' ? 'lapsed' : 'paid';
  }
  res.json({ outcome: cart.state === 'lapsed' ? 'refund the payment' : 'sold' });
});

app.post('/returns/:id', only('admin'), async (req, res) => {
  const cart = carts.get(req.params.id);
  if (cart?.state !== 'paid' && cart?.state !== 'returned') return res.status(404).json({ error: 'No such order.' });
  if (cart.state === 'paid') {
    const once = { idempotencyKey: ['return', cart.id] };
    await stock.add(cart.sku, cart.quantity, once);
    await limiter.release({ ...purchases, key: cart.buyer }, cart.quantity, once);
    cart.state = 'returned';
  }
  res.json({ returned: cart.quantity });
});

app.put('/stock/:sku', only('admin'), async (req, res) => {
  // What the database counts on the shelf: it knows of sales, and not of carts.
  const onShelf = String(req.query.onShelf);
  if (!/^\d{1,9}$/.test(onShelf)) return res.status(400).json({ error: 'onShelf is a whole number from 0.' });
  await stock.set(req.params.sku, onShelf);
  res.json((await stock.read([req.params.sku]))[0]);
});

app.get('/stock/:sku', async (req, res) => {
  res.json({ stock: await stock.get(req.params.sku) });
});

app.post('/restock/:sku', only('admin'), async (req, res) => {
  const { ok, value } = await stock.add(req.params.sku, quantityOf(req));
  res.status(ok ? 200 : 404).json({ stock: value });
});

app.listen(Number(PORT), '127.0.0.1').on('listening', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
