import { useEffect, useState } from 'preact/hooks';

export type Query = Readonly<Record<string, string | number | undefined>>;

export class Failure extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export interface Loaded<Data> {
  /** What was last read, which stays on the page while it cannot be refreshed. */
  readonly data?: Data;
  readonly failure?: Failure;
}

const PATIENCE_MS: number = 30_000;
const REFRESH: string = 'tallygate:refresh';

/** Every address is a query on the page's own path. */
export function hrefOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return `?${new URLSearchParams(given)}`;
}

export async function call<Data>(query: Query, body?: object): Promise<Data> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(hrefOf(query), {
    ...post,
    redirect: 'manual',
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Failure('UNREACHABLE', 'the app did not answer');
  });
  const data = await response.json().catch(() => undefined);
  if (response.ok && data) return data;
  if (typeof data?.error?.message === 'string') throw new Failure(data.error.code, data.error.message);
  // The app's own middleware has answered.
  const isSignIn = response.status < 404 && response.status !== 400;
  throw isSignIn
    ? new Failure('FORBIDDEN', 'sign in again')
    : new Failure('UNREACHABLE', `the app answered ${response.status}`);
}

/** Has everything on the page read again. */
export function refresh(): void {
  dispatchEvent(new Event(REFRESH));
}

export function useApi<Data>(query: Query, everyMs?: number): Loaded<Data> {
  const href = hrefOf(query);
  const [state, setState] = useState<Loaded<Data> & { href?: string }>({});
  useEffect(() => {
    let [latest, timer] = [0, 0];
    async function load(): Promise<void> {
      const turn = ++latest;
      clearTimeout(timer);
      const loaded = await call<Data>(query).then(
        (data) => ({ data, failure: undefined }),
        (failure: Failure) => ({ failure }),
      );
      if (turn !== latest) return;
      setState((before) => ({ ...(before.href === href && before), ...loaded, href }));
      if (everyMs) timer = setTimeout(loadIfSeen, everyMs);
    }
    const loadIfSeen = (): unknown => document.hidden || load();
    const stop = new AbortController();
    addEventListener(REFRESH, load, stop);
    if (everyMs) document.addEventListener('visibilitychange', loadIfSeen, stop);
    load();
    return () => {
      latest++;
      clearTimeout(timer);
      stop.abort();
    };
  }, [href, everyMs]);
  return state.href === href ? state : {};
}
