import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { amount, compact, sum } from './format.js';

/** `color` names a variable of the style sheet. */
export interface Series {
  readonly label: string;
  readonly color: string;
  readonly values: readonly number[];
}

interface Props {
  label: string;
  /** Stacked, the first at the bottom. */
  series: readonly Series[];
  /** A name for each bar, and a shorter one for the axis. */
  names: readonly string[];
  ticks: readonly string[];
  /** What the legend adds up, while no bar is pointed at. */
  whole: string;
}

const HEIGHT: number = 132;
const STEPS: number[] = [1, 2, 3, 5, 10, 15, 20, 30, 60];
const WHOLE_STEPS: number[] = Array.from({ length: 16 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
const DARK: MediaQueryList = matchMedia('(prefers-color-scheme: dark)');

const colorOf = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Each bar is drawn from 0, so the tallest goes first. */
function stacked(series: readonly Series[]): uPlot.AlignedData {
  const bars = [...(series[0]?.values.keys() ?? [])];
  const tops = series.map(({ values }, level) =>
    bars.map((bar) => (values[bar] ? sum(series.slice(0, level + 1).map((each) => each.values[bar] ?? 0)) : null)),
  );
  return [bars, ...tops.reverse()];
}

function optionsFor({ series, ticks }: Props, width: number, point: (bar: number | undefined) => void): uPlot.Options {
  const axis = { stroke: () => colorOf('faint'), font: `11px ${colorOf('sans')}`, ticks: { show: false } };
  const paths = uPlot.paths.bars?.({ size: [0.72, 36] });
  return {
    width,
    height: HEIGHT,
    padding: [8, 8, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { time: false, range: [-0.6, ticks.length - 0.4] },
      y: { range: (_, least, most) => [Math.min(0, least), Math.max(2, most * 1.05)] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 56,
        incrs: STEPS,
        grid: { show: false },
        values: (_, bars) => bars.map((bar) => ticks[bar] ?? ''),
      },
      {
        ...axis,
        size: 42,
        space: 26,
        incrs: WHOLE_STEPS,
        grid: { stroke: () => colorOf('line'), width: 1 },
        values: (_, marks) => marks.map(compact),
      },
    ],
    series: [
      {},
      ...series
        .toReversed()
        .map(({ color }) => ({ paths, fill: () => colorOf(color), width: 0, points: { show: false } })),
    ],
    hooks: { setCursor: [({ cursor }) => point(cursor.idx ?? undefined)] },
  };
}

export function Chart(props: Props): JSX.Element {
  const { label, series, names, ticks, whole } = props;
  const frame = useRef<HTMLDivElement>(null);
  const [bar, setBar] = useState<number>();
  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const plot = new uPlot(optionsFor(props, element.clientWidth, setBar), stacked(series), element);
    const sizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    const stop = new AbortController();
    sizes.observe(element);
    DARK.addEventListener('change', () => plot.redraw(), stop);
    return () => {
      stop.abort();
      sizes.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify([series, ticks])]);
  return (
    <figure class="chart">
      <figcaption>
        {series.map(({ label: name, color, values }) => (
          <span key={name} class="legend">
            <i class={color} />
            {name} <b>{amount(bar === undefined ? sum(values) : (values[bar] ?? 0))}</b>
          </span>
        ))}
        <span class="faint span">{bar === undefined ? whole : names[bar]}</span>
      </figcaption>
      <div ref={frame} class="plot" role="img" aria-label={label} />
    </figure>
  );
}
