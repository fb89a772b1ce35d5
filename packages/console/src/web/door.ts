/** What a request must pass before the desk hears of it. */
import { type Incoming, Rejection } from './exchange.js';

const MAX_BODY_BYTES: number = 16 * 1024;

function hostOf(origin: string): string | undefined {
  return URL.canParse(origin) ? new URL(origin).host : undefined;
}

/**
 * Whether another site's page sent it. A browser says so itself over HTTPS, and otherwise gives its `Origin` with any
 * change and any read by a script. A client that gives neither has no one else's cookies.
 */
export function isForeign({ method, header }: Incoming): boolean {
  const [site, origin] = [header('sec-fetch-site'), header('origin')];
  // A link in a ticket.
  if (method === 'GET' && header('sec-fetch-mode') === 'navigate') return false;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  if (origin === undefined) return false;
  // Not `X-Forwarded-Host`, which another origin's script can set if the app's CORS allows it.
  const host = hostOf(origin);
  return host === undefined || host !== header('host');
}

async function textOf(body: Incoming['body']): Promise<string> {
  if ('parsed' in body) {
    const { parsed } = body;
    return typeof parsed === 'string' || Buffer.isBuffer(parsed) ? String(parsed) : (JSON.stringify(parsed) ?? '');
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  // Leaving a `for await` would destroy the socket before the answer is sent.
  const reader = body[Symbol.asyncIterator]();
  while (bytes <= MAX_BODY_BYTES) {
    const { done, value } = await reader.next();
    if (done) break;
    chunks.push(value);
    bytes += value.length;
  }
  return Buffer.concat(chunks).toString();
}

/** No form can send this type, and no other origin's script without the app's leave. */
export async function readJson({ header, body }: Incoming): Promise<Record<string, unknown>> {
  if (!/^application\/json\s*(;|$)/i.test(header('content-type') ?? '')) {
    throw new Rejection(415, 'INVALID_OPTION', 'send the change as application/json');
  }
  const text = await textOf(body);
  if (Buffer.byteLength(text) > MAX_BODY_BYTES) {
    throw new Rejection(413, 'INVALID_OPTION', `the change is too long: keep it within ${MAX_BODY_BYTES} bytes`);
  }
  try {
    return Object(JSON.parse(text));
  } catch {
    throw new Rejection(400, 'INVALID_OPTION', 'the body is not JSON');
  }
}
