/** The method: many short rounds in shuffled order, so that the machine's changes of speed fall on all alike. */

export const ROUNDS: number = 21;
export const ROUND_MS: number = 80;

/** One value for each round. */
export type Series = readonly number[];

/** Measures every subject once a round, after a round that only warms up. Returns each subject's samples. */
export async function interleave<Subject, Sample>(
  title: string,
  subjects: readonly Subject[],
  rounds: number,
  measure: (subject: Subject) => Promise<Sample>,
): Promise<Sample[][]> {
  const samples: Sample[][] = subjects.map(() => []);
  const start = performance.now();
  process.stderr.write(`${title} `);
  for (let round = 0; round <= rounds; round++) {
    const order = subjects.map((_, index) => ({ index, rank: Math.random() })).sort((a, b) => a.rank - b.rank);
    for (const { index } of order) {
      const sample = await measure(subjects[index] as Subject);
      if (round > 0) samples[index]?.push(sample);
    }
    process.stderr.write('.');
  }
  process.stderr.write(` ${Math.round((performance.now() - start) / 1000)} s\n`);
  return samples;
}

export function quantile(series: Series, share: number): number {
  const sorted = series.toSorted((a, b) => a - b);
  const at = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(at)] as number, sorted[Math.ceil(at)] as number];
  return below + (above - below) * (at % 1);
}

export function median(series: Series): number {
  return quantile(series, 0.5);
}

/** Compared round by round, so that a slow spell of the machine cancels out. */
export function ratio(ours: Series, theirs: Series): Series {
  return ours.map((value, round) => value / (theirs[round] as number));
}

export function highest(candidates: readonly Series[]): Series {
  return candidates.reduce((best, series) => (median(series) > median(best) ? series : best));
}

/** A subject that did not count what it was sent has no result. */
export function checkCount(subject: string, stored: number, least: number, most: number = least): void {
  if (stored < least || stored > most) throw new Error(`${subject} was sent ${least} decisions, but stored ${stored}`);
}
