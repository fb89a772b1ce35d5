import { type JSX, render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Change, Logged, Session } from '../src/desk/views.js';
import { refresh, useApi } from './api.js';
import { AppContext } from './context.js';
import { CustomerPage } from './customer.js';
import { ChangeDialog } from './dialog.js';
import { LogPage } from './log.js';
import { OverviewPage } from './overview.js';
import { Act, Await, Badge, State } from './parts.js';
import { Link, useQuery } from './router.js';
import { Search } from './search.js';
import { StockPage } from './stock.js';

const TOAST_MS: number = 8000;
/** Another process may serve the page, and hears of an override within this time. */
const SPREAD_MS: number = 2000;
const VIEWS: Readonly<Record<string, string>> = { overview: 'Overview', stock: 'Stock', changes: 'Changes' };

const viewOf = (query: URLSearchParams): string => query.get('view') ?? (query.has('key') ? 'customer' : 'overview');

function Page({ query }: { query: URLSearchParams }): JSX.Element {
  const [who, name, before] = ['key', 'name', 'before'].map((field) => query.get(field) ?? undefined);
  const view = viewOf(query);
  if (view === 'overview') return <OverviewPage />;
  if (view === 'stock') return <StockPage />;
  if (view === 'changes') return <LogPage who={who} before={before} />;
  if (view === 'customer' && who !== undefined) return <CustomerPage who={who} name={name} />;
  return (
    <State title="There is no such page">
      <p>
        <Link to={{ view: 'overview' }}>Go to the overview</Link>
      </p>
    </State>
  );
}

function Workspace({ session, query }: { session: Session; query: URLSearchParams }): JSX.Element {
  const [proposed, propose] = useState<Change>();
  const [toast, setToast] = useState<{ text: string; undo?: Change }>();
  useEffect(() => {
    const timer = setTimeout(() => setToast(undefined), TOAST_MS);
    return () => clearTimeout(timer);
  }, [toast]);

  function onClose(done?: Logged): void {
    propose(undefined);
    if (done)
      setToast({
        text: `Done. ${done.what}.`,
        undo: done.canUndo ? { action: 'undo', key: done.key, target: done.id } : undefined,
      });
    refresh();
    if (done) setTimeout(refresh, SPREAD_MS);
  }

  return (
    <AppContext.Provider value={{ ...session, propose, announce: (text) => setToast({ text }) }}>
      <Page query={query} />
      {proposed && <ChangeDialog proposed={proposed} onClose={onClose} />}
      <div class="toasts" role="status">
        {toast && (
          <p>
            <bdi>{toast.text}</bdi>
            {toast.undo && (
              <Act look="quiet" change={toast.undo}>
                Undo
              </Act>
            )}
          </p>
        )}
      </div>
    </AppContext.Provider>
  );
}

function App(): JSX.Element {
  const query = useQuery();
  const session = useApi<Session>({ api: 'session' });
  const main = useRef<HTMLElement>(null);
  const first = useRef(query.toString());
  // As after the load of a page, the keyboard starts from the top of it.
  useEffect(() => {
    if (first.current !== query.toString()) main.current?.focus({ preventScroll: true });
    first.current = query.toString();
  }, [query.toString()]);
  return (
    <>
      <header class="bar">
        <div>
          <Link class="brand" to={{ view: 'overview' }}>
            <svg viewBox="0 0 24 24" aria-hidden="true">
              <rect width="24" height="24" rx="6" />
              <path d="M7.5 7v10m3-10v10m3-10v10m3-10v10M5 15.5l14-7" />
            </svg>
            <span>Tallygate</span>
          </Link>
          <nav>
            {Object.entries(VIEWS).map(([view, title]) => (
              <Link key={view} to={{ view }} isCurrent={viewOf(query) === view}>
                {title}
              </Link>
            ))}
          </nav>
          <Search />
          <p class="user">
            <bdi>{session.data?.user}</bdi>
            {session.data?.canChange === false && <Badge>read only</Badge>}
          </p>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class="stack">
        <Await of={session.data ? { data: session.data } : session}>
          {(data) => <Workspace session={data} query={query} />}
        </Await>
      </main>
    </>
  );
}

render(<App />, document.getElementById('app') as HTMLElement);
