import type { JSX } from 'preact';
import type { Balance, Overview } from '../src/desk/views.js';
import { hrefOf, useApi } from './api.js';
import { useApp } from './context.js';
import { amount, signed } from './format.js';
import { ActivityCard } from './overview.js';
import { Act, Await, Badge, CardHead, Holds, Part, State, Table, When } from './parts.js';
import { go, useTitle } from './router.js';

export function BalanceCard({ balance, who, now }: { balance: Balance; who: string; now: number }): JSX.Element {
  const { id, name, rule, exists, value, held, journal } = balance;
  return (
    <section class="card" aria-label={id}>
      <CardHead name={name}>
        {!exists && <Badge>not set</Badge>}
        <span class="faint grow">{rule}</span>
        <div class="actions">
          <Act change={{ action: 'set', key: who, name: id }}>Set value</Act>
        </div>
      </CardHead>
      {exists ? (
        <dl class="part amounts">
          <div>
            <dt>Free</dt>
            <dd class="value">{amount(value)}</dd>
          </div>
          <div>
            <dt>Held</dt>
            <dd class="value">{amount(held)}</dd>
          </div>
          <div>
            <dt>In all</dt>
            <dd class="value">{amount(value + held)}</dd>
          </div>
        </dl>
      ) : (
        <p class="empty">It has no value, not even 0: it was never set, or has expired, been reset or been lost.</p>
      )}
      <Holds of={balance} who={who} now={now} />
      {journal && exists && (
        <Part
          title="Journal"
          aside={<a href={hrefOf({ api: 'statement', key: who, name: id, journal: 1 })}>All lines as CSV</a>}
        >
          {journal.length === 0 ? (
            <p class="faint">No lines are kept.</p>
          ) : (
            <Table label={`The last lines of ${id}`} heads={['When', 'What', 'Label', 'Change#']}>
              {journal.map((line, index) => (
                <tr key={index}>
                  <td>
                    <When at={line.at} now={now} />
                  </td>
                  <td>{line.verb}</td>
                  <td>
                    <bdi>{line.label}</bdi>
                  </td>
                  <td class="number">{signed(line.amount)}</td>
                </tr>
              ))}
            </Table>
          )}
        </Part>
      )}
    </section>
  );
}

function LookUp({ name }: { name: string }): JSX.Element {
  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    go({ key: String(new FormData(event.currentTarget).get('key')).trim(), name });
  }
  return (
    <form class="actions" onSubmit={submit}>
      <input
        name="key"
        aria-label={`Key of ${name}`}
        placeholder="Key"
        required
        maxLength={4096}
        autocomplete="off"
        autocapitalize="off"
      />
      <button type="submit">Look up</button>
    </form>
  );
}

export function StockPage(): JSX.Element {
  useTitle('Stock and balances');
  const names = useApp().declared.flatMap(({ name, isCounter }) => (isCounter ? name : []));
  const overview = useApi<Overview>({ api: 'overview' }, 10_000);
  return (
    <>
      <header class="title">
        <div>
          <h1>Stock and balances</h1>
          <p class="faint">Open a key for its value, its holds and its journal</p>
        </div>
      </header>
      {names.length === 0 ? (
        <State title="No counters are declared">
          <p>
            Give them to <code>createConsole</code> as <code>counters</code>.
          </p>
        </State>
      ) : (
        <Await of={overview}>
          {({ activity, minutes }) =>
            activity
              .filter(({ name }) => names.includes(name))
              .map((each) => (
                <ActivityCard key={each.name} activity={each} minutes={minutes}>
                  <LookUp name={each.name} />
                </ActivityCard>
              ))
          }
        </Await>
      )}
    </>
  );
}
