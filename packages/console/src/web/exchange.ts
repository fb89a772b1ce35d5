/** A request and its answer, whatever the host. */
export interface Incoming {
  readonly method: string;
  /** The query names the page, so the console need not know where it is mounted. */
  readonly query: URLSearchParams;
  header(name: string): string | undefined;
  /** The chunks of the body, or what the host has parsed of it. */
  readonly body: AsyncIterable<Uint8Array> | { readonly parsed: unknown };
  /** The arguments of `authorize`. */
  readonly host: readonly unknown[];
}

export interface Answer {
  readonly status: number;
  readonly headers: Record<string, string>;
  readonly body: string;
}

export type Handler = (incoming: Incoming) => Promise<Answer>;

/** An answer other than 200, for what is no fault of the limiter's. */
export class Rejection extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

const HEADERS: Readonly<Record<string, string>> = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

export function answer(status: number, type: string, body: string, headers: Record<string, string> = {}): Answer {
  return { status, body, headers: { ...HEADERS, 'content-type': `${type}; charset=utf-8`, ...headers } };
}

export function json(data: unknown, status: number = 200): Answer {
  return answer(status, 'application/json', JSON.stringify(data));
}
