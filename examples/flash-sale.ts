// A flash sale: 100 in stock and 2 for each buyer, taken together or not at all.
import express, { type Request } from 'express';
import { createLimiter } from 'tallygate';
import { quota } from 'tallygate/express';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

const stock = limiter.counter({ name: 'stock', lower: 0, mustExist: true });
await stock.set('sneakers', 100, { ifAbsent: true });

const quantityOf = (req: Request): number => Number(req.query.quantity ?? 1);
const isQuantity = (quantity: number): boolean => Number.isSafeInteger(quantity) && quantity > 0;

const purchase = quota({
  limiter,
  // A real shop takes the buyer from its session: anyone can send any header.
  key: (req) => req.get('x-user'),
  limits: [
    { name: 'purchases', limit: 2, window: 'day', cost: quantityOf },
    { counter: stock, key: (req) => req.params.sku, cost: quantityOf },
  ],
  refundIf: (status) => status >= 400,
  onRefused(_req, res, { reason, limits: [purchases] }) {
    if (reason === 'missing') res.status(404).json({ error: 'Not on sale.' });
    else if (purchases?.allowed) res.status(409).json({ error: 'Not enough left.' });
    else res.json({ error: 'At most 2 for each buyer.' });
  },
});

const app = express();

app.use((req, res, next) => {
  if (!req.get('x-user')) res.status(401).json({ error: 'Say who you are in x-user.' });
  else if (!isQuantity(quantityOf(req))) res.status(400).json({ error: 'quantity is a whole number from 1.' });
  else next();
});

app.post('/buy/:sku', purchase, (req, res) => {
  // Payment goes here. If it fails, `refundIf` puts the items back on sale.
  if (req.query.card === 'declined') res.status(402).json({ error: 'The card was declined.' });
  else res.json({ bought: quantityOf(req) });
});

app.get('/stock/:sku', async (req, res) => {
  res.json({ stock: await stock.get(req.params.sku) });
});

app.post('/restock/:sku', async (req, res) => {
  if (req.get('x-user') !== 'admin') return res.status(403).json({ error: 'Only admin may restock.' });
  const { ok, value } = await stock.add(req.params.sku, quantityOf(req));
  res.status(ok ? 200 : 404).json({ stock: value });
});

app.listen(Number(PORT), '127.0.0.1').on('listening', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
