import { randomUUID } from 'node:crypto';
import { definePlans } from 'tallygate';
import { createConsole } from 'tallygate/console';

export const DAY = 86_400_000;
export const login = { name: 'login', limit: 2, window: '15m', blockFor: '1h' };
export const trial = { name: 'trial', limit: 1, window: '1m', shadow: true };

const ACCOUNTS = {
  acme: { plan: 'pro', anchor: '2026-01-15', timeZone: 'Europe/Paris' },
  ann: { plan: 'free' },
};

/** An app with plans, plain limits and stock, and its console. */
export function appOn(limiter, options = {}) {
  const asked = [];
  const { api, tokens } = definePlans({
    limits: {
      api: { window: '1m' },
      tokens: { window: 'month', hold: '5m', retain: '400d', journal: true, credits: true },
    },
    plans: { free: { api: 3, tokens: 100 }, pro: { api: 600, tokens: { limit: 1000, overage: 200 } } },
    account: async (key) => {
      asked.push(key);
      return Object.hasOwn(ACCOUNTS, key) ? ACCOUNTS[key] : undefined;
    },
  });
  const stock = limiter.counter({ name: 'stock', hold: '10m', retain: '30d', journal: true });
  const support = createConsole({
    limiter,
    limits: [api, tokens, login, trial],
    counters: [stock],
    authorize: () => ({ user: 'sam@example.com', canChange: true }),
    search: (text) => ('acme ltd'.includes(text.toLowerCase()) ? [{ key: 'acme', label: 'Acme Ltd' }] : []),
    ...options,
  });
  return { api, tokens, stock, support, asked, ...clientOf(support) };
}

export function clientOf(support) {
  const send = (query, init = {}) =>
    support.fetch(new Request(`http://app.test/admin?${new URLSearchParams(query)}`, init));
  async function json(query, init = {}) {
    const response = await send(query, init);
    const body = await response.json();
    return response.ok ? body : { status: response.status, ...body.error };
  }
  const post = (api, body) =>
    json({ api }, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
  const change = (asked, more = {}) => post('change', { id: randomUUID(), change: asked, ...more });
  return {
    send,
    post,
    change,
    get: (api, query = {}) => json({ api, ...query }),
    preview: (asked) => post('preview', { change: asked }),
    undo: ({ key, id }) => change({ action: 'undo', key, target: id }),
    standing: async (key, name) => (await json({ api: 'customer', key, name })).standings[0],
  };
}
