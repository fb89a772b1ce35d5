import { after } from 'next/server';
import { settle, withQuota } from 'tallygate/fetch';
import { limiter } from '../../../limiter';

const tokens = { name: 'tokens', limit: 100, window: 'day', key: 'all', cost: 40, hold: '1m' };

export const POST = withQuota({ ...tokens, limiter, waitUntil: (promise) => after(promise) }, async (request) =>
  Response.json(await settle(request, 70)),
);
