import { NextResponse } from 'next/server';
import { withRateLimit } from 'tallygate/fetch';
import { limiter } from './limiter';

const key = (request) => request.headers.get('x-user');

export const proxy = withRateLimit({ limiter, name: 'api', limit: 2, window: 'day', key }, ({ nextUrl }) => {
  if (nextUrl.searchParams.has('next')) return NextResponse.next();
  if (nextUrl.searchParams.has('rewrite')) return NextResponse.rewrite(new URL('/open', nextUrl));
});

export const config = { matcher: '/api/:path*' };
