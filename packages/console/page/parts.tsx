/** What several pages are made of. */
import type { ComponentChildren, JSX } from 'preact';
import type { Change, Figures, Hold } from '../src/desk/views.js';
import { type Failure, type Loaded, refresh } from './api.js';
import { useApp } from './context.js';
import { addressIn, amount, moment, relative, sentence } from './format.js';

type Children = { children?: ComponentChildren };
export type Tone = 'good' | 'bad' | 'warn' | 'accent';

const TITLES: Readonly<Record<string, string>> = {
  STORE_UNAVAILABLE: 'Redis is not answering',
  UNREACHABLE: 'The app is not answering',
  FORBIDDEN: 'You are signed out',
  INVALID_KEY: 'That is not a key',
  INVALID_OPTION: 'Not found',
};

export function Badge({ tone, children }: Children & { tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone ?? ''}`}>{children}</span>;
}

/** `bdi` keeps right-to-left text from turning its neighbours round. */
export function KeyName({ name }: { name: string }): JSX.Element {
  return <bdi class="key">{addressIn(name) ?? name}</bdi>;
}

export function When({ at, now }: { at: number; now: number }): JSX.Element {
  return (
    <time dateTime={new Date(at).toISOString()} title={moment(at)}>
      {relative(at, now)}
    </time>
  );
}

export function State({ title, children }: Children & { title: string }): JSX.Element {
  return (
    <div class="state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

function Trouble({ failure: { code, message }, isStale }: { failure: Failure; isStale?: boolean }): JSX.Element {
  return (
    <div class="notice bad" role="alert">
      <div>
        <h2>{TITLES[code] ?? 'Something went wrong'}</h2>
        <p>
          {sentence(message)} {isStale && 'The figures below are the last that were read.'}
        </p>
      </div>
      <button type="button" onClick={code === 'FORBIDDEN' ? () => location.reload() : refresh}>
        {code === 'FORBIDDEN' ? 'Reload' : 'Try again'}
      </button>
    </div>
  );
}

/** The states of loading and of failure, around what has been read. */
export function Await<Data>({
  of: { data, failure },
  children,
}: {
  of: Loaded<Data>;
  children(data: Data): ComponentChildren;
}): JSX.Element {
  return (
    <>
      {failure && <Trouble failure={failure} isStale={data !== undefined} />}
      {data !== undefined && children(data)}
      {data === undefined && !failure && (
        <div class="loading" role="status" aria-label="Loading">
          <div />
          <div />
          <div />
        </div>
      )}
    </>
  );
}

/** Whoever may only read is offered no change. */
export function Act({
  change,
  look,
  label,
  children,
}: Children & { change: Change; look?: string; label?: string }): JSX.Element | null {
  const { canChange, propose } = useApp();
  if (!canChange) return null;
  return (
    <button type="button" class={look} aria-label={label} onClick={() => propose(change)}>
      {children}
    </button>
  );
}

/** A heading that ends in `#` is that of a column of numbers. */
export function Table({ label, heads, children }: Children & { label: string; heads: readonly string[] }): JSX.Element {
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>
            {heads.map((head) => (
              <th key={head} scope="col" class={head.endsWith('#') ? 'number' : undefined}>
                {head.replace('#', '')}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** The top of the card of one limit or counter. */
export function CardHead({ name, children }: Children & { name: string }): JSX.Element {
  return (
    <header>
      <h2>
        <bdi>{name}</bdi>
      </h2>
      {children}
    </header>
  );
}

export function Part({ title, aside, children }: Children & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <div class="part">
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </div>
  );
}

export function Holds({
  of,
  who,
  now,
}: {
  of: { id: string; held: number; holds: readonly Hold[] };
  who: string;
  now: number;
}): JSX.Element | null {
  const { id, held, holds } = of;
  if (holds.length === 0) return null;
  const unlisted = holds.reduce((left, hold) => left - hold.amount, held);
  return (
    <Part title="Open holds">
      <Table label={`Open holds on ${id}`} heads={['Held for', 'Amount#', 'Lapses', '']}>
        {holds.map(({ ticket, label, lapsesAt, ...hold }) => (
          <tr key={ticket}>
            <td>{label ? <bdi>{label}</bdi> : <span class="faint">no label ({ticket.slice(0, 6)})</span>}</td>
            <td class="number">{amount(hold.amount)}</td>
            <td>
              <When at={lapsesAt} now={now} />
            </td>
            <td class="number">
              <Act
                look="quiet"
                label={`Cancel the hold for ${label ?? ticket.slice(0, 6)}`}
                change={{ action: 'cancel-hold', key: who, name: id, target: ticket }}
              >
                Cancel
              </Act>
            </td>
          </tr>
        ))}
      </Table>
      {unlisted > 0 && <p class="faint">Another {amount(unlisted)} is in holds that are not listed.</p>}
    </Part>
  );
}

export function showFigure(value: Figures[string] | undefined): string {
  if (typeof value === 'number') return amount(value);
  return value === undefined ? '–' : /^\d{4}-\d\d-\d\dT/.test(value) ? moment(Date.parse(value)) : value;
}

export const namesIn = (before: Figures, after: Figures): string[] => Object.keys({ ...before, ...after });
