/** One limit on a customer's page. */
import type { JSX } from 'preact';
import type { Pack, Period, Sources, Standing } from '../src/desk/views.js';
import { hrefOf } from './api.js';
import { Chart } from './chart.js';
import { amount, clock, day, moment } from './format.js';
import { Act, Badge, CardHead, Holds, Part, Table, When } from './parts.js';

interface Props {
  standing: Standing;
  who: string;
  now: number;
}

const DAY: number = 86_400_000;
const SOURCES: Readonly<Record<keyof Sources, string>> = {
  rollover: 'Rollover',
  allowance: 'Allowance',
  credits: 'Credit',
  overage: 'Overage',
};
const sources = Object.entries(SOURCES) as [keyof Sources, string][];

function Meter({ standing: { name, used, held, limit, remaining } }: Pick<Props, 'standing'>): JSX.Element | null {
  if (limit === null) return null;
  const share = (part: number): string => `${Math.min(100, (100 * part) / Math.max(limit, used, 1))}%`;
  const color = remaining === 0 ? 'refused' : used >= 0.8 * limit ? 'shadow' : 'allowed';
  return (
    <div class="meter" role="img" aria-label={`${amount(used)} of ${amount(limit)} of ${name} used`}>
      <i class={color} style={{ width: share(used - held) }} />
      <i class={`${color} held`} style={{ width: share(held) }} />
    </div>
  );
}

function Split({ spent, left }: { spent: Sources; left: Sources }): JSX.Element {
  return (
    <dl class="split">
      {sources
        .filter(([source]) => spent[source] !== 0 || left[source] !== 0)
        .map(([source, label]) => (
          <div key={source}>
            <dt class="legend">
              <i class={source} />
              {label}
            </dt>
            <dd>
              <b>{amount(left[source])}</b> left
            </dd>
            <dd class="faint">{amount(spent[source])} spent</dd>
          </div>
        ))}
    </dl>
  );
}

function endingOf({ expired, revoked }: Pack): string {
  return revoked > 0 ? 'revoked' : expired > 0 ? 'expired' : 'spent';
}

function Packs({ standing: { id, packs = [] }, who }: Props): JSX.Element {
  return (
    <Part
      title="Credit packs"
      aside={
        <Act look="quiet" change={{ action: 'add-credit', key: who, name: id }}>
          Add credit
        </Act>
      }
    >
      {packs.length === 0 ? (
        <p class="faint">They have no packs.</p>
      ) : (
        <Table label={`Credit packs of ${id}`} heads={['Pack', 'Left#', 'Of#', 'Expires', '']}>
          {packs.map((pack) => (
            <tr key={pack.id} class={pack.left > 0 ? undefined : 'faint'}>
              <td title={`Added ${moment(pack.addedAt)}, with priority ${pack.priority}`}>
                <bdi class="key">{pack.id}</bdi>
              </td>
              <td class="number">{amount(pack.left)}</td>
              <td class="number">{amount(pack.amount)}</td>
              <td>{pack.expiresAt === null ? 'never' : day(pack.expiresAt)}</td>
              <td class="number">
                {pack.left > 0 ? (
                  <Act
                    look="quiet"
                    label={`Revoke ${pack.id}`}
                    change={{ action: 'revoke-credit', key: who, name: id, target: pack.id }}
                  >
                    Revoke
                  </Act>
                ) : (
                  endingOf(pack)
                )}
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Part>
  );
}

function Periods({ standing: { id, periods = [], timeZone, hasJournal }, who }: Props): JSX.Element {
  const isBrief = ({ start, end }: Period): boolean => end - start < DAY - 3_600_000;
  const names = periods.map((each) =>
    isBrief(each) ? moment(each.start) : `From ${day(each.start, timeZone ?? 'UTC')}`,
  );
  const ticks = periods.map((each) =>
    isBrief(each) ? clock(each.start) : day(each.start, timeZone ?? 'UTC').replace(/ \d+$/, ''),
  );
  const split = sources
    .map(([color, label]) => ({ label, color, values: periods.map(({ spent }) => spent?.[color] ?? 0) }))
    .filter(({ values }) => values.some(Boolean));
  const series =
    split.length > 0 ? split : [{ label: 'Used', color: 'allowed', values: periods.map(({ used }) => used) }];
  const file = { api: 'statement', key: who, name: id };
  const files = (
    <span class="actions">
      <a href={hrefOf(file)}>Statement as CSV</a>
      {hasJournal && <a href={hrefOf({ ...file, journal: 1 })}>Journal as CSV</a>}
    </span>
  );
  return (
    <Part title="Past periods" aside={files}>
      {periods.some(({ used }) => used > 0) ? (
        <Chart
          label={`Usage of ${id} in each period`}
          series={series}
          names={names}
          ticks={ticks}
          whole={`Last ${periods.length}`}
        />
      ) : (
        <p class="faint">Nothing has been charged yet.</p>
      )}
    </Part>
  );
}

export function StandingCard(props: Props): JSX.Element {
  const { standing, who, now } = props;
  const { id, name, rule, used, limit, remaining, held, granted, resetAt, spent, left, refusal, shadow } = standing;
  const target = { key: who, name: id };
  const notes = [
    remaining !== null && `${amount(remaining)} left`,
    held > 0 && `${amount(held)} held`,
    granted > 0 && `${amount(granted)} granted`,
    standing.refusedLately > 0 && `${amount(standing.refusedLately)} refused in the last 15 minutes`,
  ];
  return (
    <section class="card" aria-label={id}>
      <CardHead name={name}>
        {shadow && <Badge tone="warn">shadow</Badge>}
        {refusal && !shadow && <Badge tone="bad">refused</Badge>}
        {standing.isOverridden && <Badge tone="accent">overridden</Badge>}
        <span class="faint grow">{rule}</span>
        <div class="actions">
          {standing.takesGrants && <Act change={{ action: 'grant', ...target }}>Grant</Act>}
          <Act change={{ action: 'override', ...target }}>Override</Act>
          <Act change={{ action: 'reset', ...target }}>Reset</Act>
        </div>
      </CardHead>
      <div class="part usage">
        <p>
          <span class="value">{amount(used)}</span>{' '}
          <span class="faint">{limit === null ? 'used, with no limit' : `of ${amount(limit)} used`}</span>
        </p>
        {resetAt !== null && (
          <p class="faint">
            Resets <When at={resetAt} now={now} />
            {resetAt - now > 3_600_000 && `, ${moment(resetAt)}`}
          </p>
        )}
        <Meter standing={standing} />
        <p class="faint">{notes.filter(Boolean).join(' · ')}</p>
        {spent && left && <Split spent={spent} left={left} />}
        {left && held > 0 && <p class="faint">What is held is taken from these when it is settled.</p>}
      </div>
      {standing.packs && <Packs {...props} />}
      <Holds of={standing} who={who} now={now} />
      {standing.periods && <Periods {...props} />}
    </section>
  );
}
