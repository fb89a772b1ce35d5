/** The page is one document. Its policy lets only that very script and style run, and them reach only the console. */
import { createHash } from 'node:crypto';
import { SCRIPT, STYLE } from './assets.generated.js';
import { type Answer, answer } from './exchange.js';

const ICON: string =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' height='24' rx='6' fill='%233d5afe'/%3E%3Cpath d='M7.5 7v10m3-10v10m3-10v10m3-10v10M5 15.5l14-7' stroke='%23fff' stroke-width='1.4' stroke-linecap='round'/%3E%3C/svg%3E";

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

const POLICY: string = [
  "default-src 'none'",
  `script-src ${hashOf(SCRIPT)}`,
  `style-src ${hashOf(STYLE)}`,
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

function page(status: number, body: string): Answer {
  const head = `<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"><meta name="robots" content="noindex"><title>Tallygate</title><link rel="icon" href="${ICON}"><style>${STYLE}</style>`;
  const document = `<!doctype html><html lang="en"><head>${head}</head><body>${body}</body></html>`;
  return answer(status, 'text/html', document, { 'content-security-policy': POLICY });
}

export const appPage = (): Answer =>
  page(
    200,
    `<div id="app"></div><noscript>The console needs JavaScript.</noscript><script type="module">${SCRIPT}</script>`,
  );

export const forbiddenPage = (): Answer =>
  page(
    403,
    '<main class="state"><h1>You have no access to this console</h1><p>Sign in to the app, or ask whoever runs it.</p></main>',
  );
