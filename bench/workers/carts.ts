/** A shop whose buyers all reach for one item at once. */
import { type Counter, createLimiter, type Limiter } from 'tallygate';
import { serve } from '../remote.js';
import { type ClientName, openClient } from './clients.js';

export interface Rush {
  readonly carts: number;
  readonly refusals: number;
  readonly storeErrors: number;
  /** What the item's counter has free afterwards. */
  readonly left: number;
  readonly ms: number;
}

export interface CartsWorker {
  rush(sku: string, items: number, buyers: number): Promise<Rush>;
}

const [client, url] = process.argv.slice(2) as [ClientName, string];
const limiter: Limiter = createLimiter({ redis: (await openClient(client, url, true)).raw });
const stock: Counter = limiter.counter({ name: 'stock', lower: 0, mustExist: true, hold: '10m' });

serve<CartsWorker>({
  async rush(sku, items, buyers) {
    await stock.set(sku, items);
    const start = performance.now();
    const decisions = await Promise.all(
      Array.from({ length: buyers }, (_, buyer) =>
        limiter.reserve(
          [
            { name: 'purchases', key: `${sku}-buyer-${buyer}`, limit: 2, window: 'day', hold: '10m' },
            { counter: stock, key: sku },
          ],
          { label: `cart-${buyer}` },
        ),
      ),
    );
    const ms = performance.now() - start;
    const count = (wanted: string | undefined): number => decisions.filter(({ reason }) => reason === wanted).length;
    const left = (await stock.get(sku)) ?? 0;
    return { carts: count(undefined), refusals: count('exhausted'), storeErrors: count('store-error'), left, ms };
  },
});
