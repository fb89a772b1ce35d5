import type { JSX } from 'preact';
import type { Log, Logged } from '../src/desk/views.js';
import { useApi } from './api.js';
import { moment } from './format.js';
import { Act, Await, Badge, KeyName, State, showFigure } from './parts.js';
import { Link, useTitle } from './router.js';

function Entry({ entry, hasKey }: { entry: Logged; hasKey: boolean }): JSX.Element {
  const { id, key, what, before, after, note, user, via, at, canUndo, undoneBy } = entry;
  const changed = after ? Object.keys(after).filter((name) => before[name] !== after[name]) : [];
  return (
    <li>
      <div>
        <p>
          {hasKey && (
            <>
              <Link to={{ key }}>
                <KeyName name={key} />
              </Link>{' '}
            </>
          )}
          <b>
            <bdi>{what}</bdi>
          </b>{' '}
          {undoneBy && <Badge>undone</Badge>} {!after && <Badge tone="warn">not confirmed</Badge>}
        </p>
        {changed.length > 0 && (
          <p class="figures">
            {changed.map((name) => (
              <span key={name}>
                {name} {name in before && `${showFigure(before[name])} → `}
                <b>{showFigure(after?.[name])}</b>
              </span>
            ))}
          </p>
        )}
        {note && (
          <p class="note">
            <bdi>{note}</bdi>
          </p>
        )}
        <p class="faint">
          <bdi>{user}</bdi>
          {via === 'command' && ', by the command'} · <time>{moment(at)}</time>
        </p>
      </div>
      {canUndo && (
        <Act look="quiet" label={`Undo: ${what}`} change={{ action: 'undo', key, target: id }}>
          Undo
        </Act>
      )}
    </li>
  );
}

/** The last few changes to one key. */
export function RecentChanges({ who }: { who: string }): JSX.Element {
  const { data, failure } = useApi<Log>({ api: 'log', key: who });
  const entries = data?.entries ?? [];
  return (
    <section class="card" aria-label="Changes">
      <header>
        <h2>Changes</h2>
        {entries.length > 5 && <Link to={{ view: 'changes', key: who }}>See all</Link>}
      </header>
      <ol class="log">
        {entries.slice(0, 5).map((entry) => (
          <Entry key={entry.id} entry={entry} hasKey={false} />
        ))}
      </ol>
      {entries.length === 0 && (
        <p class="empty">
          {data ? 'No one has changed anything here.' : failure ? 'The log could not be read.' : 'Loading…'}
        </p>
      )}
    </section>
  );
}

export function LogPage({ who, before }: { who?: string; before?: string }): JSX.Element {
  useTitle('Changes');
  const log = useApi<Log>({ api: 'log', key: who, before }, 30_000);
  return (
    <>
      <header class="title">
        <div>
          <h1>Changes</h1>
          <p class="faint">
            {who ? (
              <>
                To{' '}
                <Link to={{ key: who }}>
                  <KeyName name={who} />
                </Link>
                , newest first
              </>
            ) : (
              'Everything done here or by the command, newest first'
            )}
          </p>
        </div>
      </header>
      <Await of={log}>
        {({ entries, next }) =>
          entries.length === 0 ? (
            <State title="No changes yet">
              <p>Each grant, override, ban or reset will be listed here, with who made it and why.</p>
            </State>
          ) : (
            <>
              <ol class="card log">
                {entries.map((entry) => (
                  <Entry key={entry.id} entry={entry} hasKey={!who} />
                ))}
              </ol>
              {next && (
                <p>
                  <Link class="button" to={{ view: 'changes', key: who, before: next }}>
                    Older changes
                  </Link>
                </p>
              )}
            </>
          )
        }
      </Await>
    </>
  );
}
