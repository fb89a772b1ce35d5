import type { JSX } from 'preact';
import type { Activity, Leader, Overview, ServerHealth } from '../src/desk/views.js';
import { useApi } from './api.js';
import { Chart } from './chart.js';
import { useApp } from './context.js';
import { amount, bytes, clock, compact, sentence, sum } from './format.js';
import { Await, Badge, CardHead, KeyName, State, type Tone } from './parts.js';
import { Link, useTitle } from './router.js';

const EVERY_MS: number = 10_000;

function Tile({
  title,
  value,
  detail,
  tone,
}: {
  title: string;
  value: string;
  detail: string;
  tone?: Tone;
}): JSX.Element {
  return (
    <div class="card tile">
      <dt>{title}</dt>
      <dd class={`value ${tone ?? ''}`}>{value}</dd>
      <dd class="faint">{detail}</dd>
    </div>
  );
}

function StoreTile({ servers }: { servers: readonly ServerHealth[] | undefined }): JSX.Element {
  if (!useApp().isRemote) return <Tile title="Store" value="Memory" detail="This process counts alone" />;
  if (!servers) return <Tile title="Redis" value="…" detail="Asking" />;
  const down = servers.filter(({ isUp }) => !isUp).length;
  if (down > 0)
    return <Tile title="Redis" tone="bad" value="Down" detail={`${down} of ${servers.length} not answering`} />;
  const [used, most] = [
    sum(servers.map((each) => each.usedBytes ?? 0)),
    sum(servers.map((each) => each.maxBytes ?? 0)),
  ];
  const detail = [
    servers.length > 1 ? `${servers.length} primaries` : servers[0]?.version,
    `${Math.ceil(Math.max(...servers.map(({ latencyMs }) => latencyMs)))} ms`,
    used && (most ? `${bytes(used)} of ${bytes(most)}` : bytes(used)),
  ];
  const isWell = servers.every(({ concerns }) => concerns.length === 0);
  return (
    <Tile
      title="Redis"
      tone={isWell ? 'good' : 'warn'}
      value={isWell ? 'Healthy' : 'Needs care'}
      detail={detail.filter(Boolean).join(' · ')}
    />
  );
}

function Leaders({
  title,
  leaders,
  color,
  none,
  counter,
}: {
  title: string;
  leaders: readonly Leader[];
  color: string;
  none: string;
  counter?: string;
}): JSX.Element {
  return (
    <div class="leaders">
      <h3>{title}</h3>
      {leaders.length === 0 && <p class="faint">{none}</p>}
      <ol aria-label={title}>
        {leaders.map(({ key, count }) => (
          <li key={key}>
            <i class={color} style={{ width: `${(100 * count) / (leaders[0]?.count ?? 1)}%` }} />
            <Link to={{ key, name: counter }}>
              <KeyName name={key} />
            </Link>
            <span title={amount(count)}>{count < 100_000 ? amount(count) : compact(count)}</span>
          </li>
        ))}
      </ol>
    </div>
  );
}

export function ActivityCard({
  activity,
  minutes,
  children,
}: {
  activity: Activity;
  minutes: readonly number[];
  children?: JSX.Element;
}): JSX.Element {
  const { name, allowed, refused, shadow, mostUsed, mostRefused, mostShadowed } = activity;
  const declared = useApp().declared.filter((each) => each.name === name);
  const isShadow = declared.some((each) => each.shadow) || sum(shadow) > 0;
  const isEnforced = !isShadow || sum(refused) > 0;
  const counter = declared.every(({ isCounter }) => isCounter) ? name : undefined;
  const ticks = minutes.map((at) => clock(at));
  const series = [
    { label: 'Allowed', color: 'allowed', values: allowed },
    ...(isEnforced ? [{ label: 'Refused', color: 'refused', values: refused }] : []),
    ...(isShadow ? [{ label: 'Would be refused', color: 'shadow', values: shadow }] : []),
  ];
  return (
    <section class="card" aria-label={name}>
      <CardHead name={name}>
        {isShadow && <Badge tone="warn">shadow</Badge>}
        <span class="faint grow">{declared.map(({ rule }) => rule).join('; ')}</span>
        {children}
      </CardHead>
      {series.some(({ values }) => sum(values) > 0) ? (
        <div class="activity">
          <Chart
            label={`Calls to ${name} in each minute of the last hour`}
            series={series}
            names={ticks}
            ticks={ticks}
            whole="Last hour"
          />
          <Leaders
            title={counter ? 'Moves most' : 'Uses most'}
            leaders={mostUsed}
            color="allowed"
            none="No one lately"
            counter={counter}
          />
          <div>
            {isEnforced && (
              <Leaders
                title="Refused most"
                leaders={mostRefused}
                color="refused"
                none="No one lately"
                counter={counter}
              />
            )}
            {isShadow && (
              <Leaders title="Would be refused" leaders={mostShadowed} color="shadow" none="No one lately" />
            )}
          </div>
        </div>
      ) : (
        <p class="empty">No calls in the last hour.</p>
      )}
    </section>
  );
}

export function OverviewPage(): JSX.Element {
  useTitle('Overview');
  const names = useApp().declared.flatMap(({ name, isCounter }) => (isCounter ? [] : name));
  const overview = useApi<Overview>({ api: 'overview' }, EVERY_MS);
  const servers = useApi<ServerHealth[]>({ api: 'health' }, EVERY_MS).data;
  const limits = overview.data?.activity.filter(({ name }) => names.includes(name));
  const [allowed = 0, refused = 0, shadow = 0] = (['allowed', 'refused', 'shadow'] as const).map((outcome) =>
    sum(limits?.flatMap((each) => each[outcome]) ?? []),
  );
  const shown = (count: number): string => (limits ? amount(count) : '–');
  const concerns = servers?.flatMap(({ address, isUp, concerns: all }) =>
    !isUp && overview.failure && servers.length === 1
      ? []
      : all.map((text) => `${address || 'Redis'}: ${sentence(text)}`),
  );
  return (
    <>
      <header class="title">
        <div>
          <h1>Overview</h1>
          <p class="faint">Calls in the last hour, and who led in the last 15 minutes</p>
        </div>
      </header>
      <dl class="tiles">
        <Tile title="Allowed" value={shown(allowed)} detail="Summed over the limits" />
        <Tile
          title="Refused"
          value={shown(refused)}
          detail={
            refused ? `${((100 * refused) / (allowed + refused + shadow)).toFixed(1)}% of all` : 'By limits in force'
          }
        />
        <Tile title="Would be refused" value={shown(shadow)} detail="By limits in shadow" />
        <StoreTile servers={servers} />
      </dl>
      {!!concerns?.length && (
        <div class="notice warn">
          <div>
            {concerns.map((text) => (
              <p key={text}>{text}</p>
            ))}
          </div>
        </div>
      )}
      <Await of={overview}>
        {({ minutes }) =>
          limits?.length ? (
            limits.map((each) => <ActivityCard key={each.name} activity={each} minutes={minutes} />)
          ) : (
            <State title="No limits are declared">
              <p>
                Give them to <code>createConsole</code> as <code>limits</code>.
              </p>
            </State>
          )
        }
      </Await>
    </>
  );
}
