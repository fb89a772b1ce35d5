import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Customer, Declaration, OverrideView, Standing } from '../src/desk/views.js';
import { useApi } from './api.js';
import { useApp } from './context.js';
import { addressIn, amount, moment, relative, sentence } from './format.js';
import { RecentChanges } from './log.js';
import { Act, Await, Badge, KeyName, State } from './parts.js';
import { Link, useTitle } from './router.js';
import { StandingCard } from './standing.js';
import { BalanceCard } from './stock.js';

type Props = { customer: Customer };

function Remedy({
  standing: { id, refusal, takesGrants },
  who,
}: {
  standing: Standing;
  who: string;
}): JSX.Element | null {
  const target = { key: who, name: id };
  const cause = refusal?.cause;
  if (cause === 'locked-out' || cause === 'paused')
    return (
      <Act look="primary" change={{ action: 'unblock', ...target }}>
        Unblock
      </Act>
    );
  if (cause !== 'spent' && cause !== 'no-allowance') return null;
  return (
    <Act look="primary" change={{ action: takesGrants ? 'grant' : 'override', ...target }}>
      Give them more
    </Act>
  );
}

function waitOf({ refusal, held, resetAt }: Standing, now: number): string {
  if (!refusal?.until) return 'Waiting will not end it.';
  const isByLapse = refusal.cause === 'spent' && held > 0 && refusal.until < (resetAt ?? Infinity);
  return `They can go on ${relative(refusal.until, now)}, on ${moment(refusal.until)}${isByLapse ? ', if the hold lapses unspent' : ''}.`;
}

function Verdict({ customer: { standings, balances, key, now } }: Props): JSX.Element {
  const enforced = standings.filter(({ shadow }) => !shadow);
  // A ban from every limit is said once, with the longest wait.
  const latestLast = enforced
    .filter(({ refusal }) => refusal)
    .sort((a, b) => (a.refusal?.until ?? 9e15) - (b.refusal?.until ?? 9e15));
  const refusing = [
    ...new Map(
      latestLast.map((each) => [each.refusal?.cause === 'banned' ? each.refusal.why : each.id, each]),
    ).values(),
  ].reverse();
  const lately = enforced.filter(({ refusedLately }) => refusedLately > 0);
  const empty = balances.filter(({ isEmpty }) => isEmpty);
  if (refusing.length > 0) {
    return (
      <section class="verdict" aria-label="Verdict">
        {refusing.map((each) => (
          <div key={each.id} class="notice bad">
            <div>
              <h2>
                {each.refusal?.cause === 'banned' ? (
                  'Refused by a ban'
                ) : (
                  <>
                    Refused by <bdi>{each.id}</bdi>
                  </>
                )}
              </h2>
              <p>
                <bdi>{each.refusal?.why}</bdi>
              </p>
              <p>{waitOf(each, now)}</p>
            </div>
            <Remedy standing={each} who={key} />
          </div>
        ))}
      </section>
    );
  }
  return (
    <section class={lately.length + empty.length > 0 ? 'notice warn' : 'notice good'} aria-label="Verdict">
      <div>
        <h2>{lately.length > 0 ? 'They have room now, but were refused lately' : 'No limit is refusing them'}</h2>
        {empty.map(({ id }) => (
          <p key={id}>
            Their <bdi>{id}</bdi> is empty, so any call that draws on it is refused.
          </p>
        ))}
        {lately.map(({ id, name, refusedLately, remaining }) => (
          <p key={id}>
            <bdi>{name}</bdi> refused {amount(refusedLately)} of their calls in the last 15 minutes.
            {remaining !== null && ` It still refuses any that costs more than ${amount(remaining)}.`}
          </p>
        ))}
        {standings.map(
          ({ id, shadow, refusal }) =>
            shadow &&
            refusal && (
              <p key={id}>
                <bdi>{id}</bdi> would refuse them, were it not in shadow.
              </p>
            ),
        )}
      </div>
    </section>
  );
}

function OverrideLine({
  override: { key, name, limit, until, note, isPause },
  who,
}: {
  override: OverrideView;
  who: string;
}): JSX.Element {
  const isBan = limit === 0;
  const which = name ?? 'every limit';
  const what = isPause ? `The app has paused ${which}` : isBan ? `Banned from ${which}` : `${which}: ${amount(limit)}`;
  return (
    <li>
      <div>
        <p>
          <b>
            <bdi>{what}</bdi>
          </b>
        </p>
        {key !== who && (
          <p>
            Through the address{' '}
            <Link to={{ key }}>
              <KeyName name={key} />
            </Link>
          </p>
        )}
        {note && (
          <p class="note">
            <bdi>{note}</bdi>
          </p>
        )}
        <p class="faint">{until === null ? 'With no end' : `Until ${moment(until)}`}</p>
      </div>
      {!isPause && (
        <Act look="quiet" change={{ action: isBan ? 'unban' : 'clear-override', key, name }}>
          {isBan ? 'Unban' : 'Remove'}
        </Act>
      )}
    </li>
  );
}

/** An item of stock has no use for a customer's limits. */
function isItem({ label, overrides, balances, standings }: Customer): boolean {
  return (
    !label &&
    overrides.length === 0 &&
    balances.some(({ exists }) => exists) &&
    !standings.some(({ isInUse }) => isInUse)
  );
}

/** What refuses them comes first. */
function inOrder(standings: readonly Standing[]): Standing[] {
  const rank = ({ refusal, shadow }: Standing): number => (shadow ? 2 : refusal && refusal.cause !== 'banned' ? 0 : 1);
  return standings.toSorted((a, b) => rank(a) - rank(b));
}

function Unused({ declared, who }: { declared: readonly Declaration[]; who: string }): JSX.Element {
  return (
    <p class="actions">
      {declared.map(({ id, rule }) => (
        <Link key={id} class="button" to={{ key: who, name: id }}>
          <bdi>{id}</bdi>&ensp;<span class="faint">{rule}</span>
        </Link>
      ))}
    </p>
  );
}

/** The server's time, which goes on between two readings. */
function useNow(readAt: number): number {
  const aheadMs = useMemo(() => readAt - Date.now(), [readAt]);
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now() + aheadMs;
}

function Heading({ customer, name }: Props & { name?: string }): JSX.Element {
  const { key, label, standings, overrides } = customer;
  const { announce, declared } = useApp();
  const plans = [...new Set(standings.flatMap(({ plan }) => plan ?? []))];
  const ban = overrides.find((each) => each.limit === 0 && each.name === undefined && each.key === key);
  const mayBan = name === undefined && !isItem(customer) && declared.some(({ isCounter }) => !isCounter);
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(location.href).then(() => announce('The link is copied.'));
  return (
    <header class="title">
      <div>
        <h1>{label ? <bdi>{label}</bdi> : <KeyName name={key} />}</h1>
        <p class="tags">
          {label && <KeyName name={key} />}
          {addressIn(key) && <Badge>address</Badge>}
          {plans.map((plan) => (
            <Badge key={plan} tone="accent">
              <bdi>{plan}</bdi> plan
            </Badge>
          ))}
          {ban && <Badge tone="bad">banned</Badge>}
          {name !== undefined && <Link to={{ key }}>Everything on this key</Link>}
        </p>
      </div>
      <div class="actions">
        {navigator.clipboard && (
          <button type="button" onClick={copy}>
            Copy link
          </button>
        )}
        {mayBan && <Act change={{ action: ban ? 'unban' : 'ban', key }}>{ban ? 'Unban' : 'Ban'}</Act>}
      </div>
    </header>
  );
}

function Body({ customer, name }: Props & { name?: string }): JSX.Element {
  const now = useNow(customer.now);
  const { key, isKnown, standings, balances, overrides, faults, address } = customer;
  const noAccount = faults.find(({ code }) => code === 'UNKNOWN_PLAN');
  const isShown = (each: Standing): boolean =>
    name !== undefined || each.isInUse || each.isOverridden || (!!each.refusal && each.refusal.cause !== 'banned');
  const showsLimits = name !== undefined || !isItem(customer);
  const isCustomer = standings.length > 0 && showsLimits;
  const unused = isCustomer ? standings.filter((each) => !isShown(each)) : [];
  if (!isKnown && name === undefined) {
    return (
      <State title="Nothing is known of this key">
        <p>
          It has no account, usage, balance or override. Keys are exact, capitals included
          {key.startsWith('#') && ', and a digest shows only overrides'}.
        </p>
        {address && (
          <p>
            <Link to={{ key: address }}>Open it as an address</Link>
          </p>
        )}
        <p>To change something for it all the same, open it under:</p>
        <Unused declared={[...standings, ...balances]} who={key} />
      </State>
    );
  }
  return (
    <>
      {isCustomer && <Verdict customer={{ ...customer, now }} />}
      {faults
        .filter(({ code }) => code !== 'UNKNOWN_PLAN')
        .map(({ id, code, message }) => (
          <div key={id} class="notice bad">
            <div>
              <h2>
                <bdi>{id}</bdi> could not be read
              </h2>
              <p>{sentence(message)}</p>
            </div>
            {code === 'CORRUPT_VALUE' && <Act change={{ action: 'reset', key, name: id }}>Reset</Act>}
          </div>
        ))}
      <div class="columns">
        <div class="stack">
          {inOrder(standings.filter(isShown)).map((each) => (
            <StandingCard key={each.id} standing={each} who={key} now={now} />
          ))}
          {balances.map(
            (each) =>
              (each.exists || name !== undefined) && <BalanceCard key={each.id} balance={each} who={key} now={now} />,
          )}
          {unused.length > 0 && (
            <section class="card" aria-label="Unused limits">
              <header>
                <h2>Limits that they are not using</h2>
              </header>
              <div class="part">
                <Unused declared={unused} who={key} />
              </div>
            </section>
          )}
          {noAccount && showsLimits && (
            <p class="faint" title={noAccount.message}>
              The app gives this key no plan, so the limits of plans are not shown.
            </p>
          )}
        </div>
        <div class="stack">
          {(isCustomer || overrides.length > 0) && (
            <section class="card" aria-label="Overrides">
              <header>
                <h2>Overrides</h2>
              </header>
              <ul class="log">
                {overrides.map((each) => (
                  <OverrideLine key={JSON.stringify(each)} override={each} who={key} />
                ))}
              </ul>
              {overrides.length === 0 && <p class="empty">None is in force.</p>}
            </section>
          )}
          <RecentChanges who={key} />
        </div>
      </div>
    </>
  );
}

export function CustomerPage({ who, name }: { who: string; name?: string }): JSX.Element {
  const loaded = useApi<Customer>({ api: 'customer', key: who, name }, 15_000);
  useTitle(loaded.data?.label ?? addressIn(who) ?? who);
  return (
    <>
      {loaded.data ? (
        <Heading customer={loaded.data} name={name} />
      ) : (
        <header class="title">
          <h1>
            <KeyName name={who} />
          </h1>
        </header>
      )}
      <Await of={loaded}>{(customer) => <Body customer={customer} name={name} />}</Await>
    </>
  );
}
