import { invalid } from '../base/errors.js';
import { keyParser } from '../format/parse.js';
import { oneOf } from '../input/values.js';
import type { Algorithm } from '../jobs/algorithm.js';
import { CONCURRENCY } from './concurrency.js';
import { COUNTER } from './counter.js';
import { FIRST_HIT } from './first-hit.js';
import { FIXED } from './fixed.js';
import { SLIDING } from './sliding.js';
import { SLIDING_LOG } from './sliding-log.js';
import { TOKEN_BUCKET } from './token-bucket.js';

/** Every way of counting. Where two have the same keys, the command names a key after the first. */
const ALGORITHMS: readonly Algorithm[] = [FIXED, FIRST_HIT, SLIDING, TOKEN_BUCKET, CONCURRENCY, SLIDING_LOG, COUNTER];

/** The values of a limit's `algorithm`. As a plain union it would keep its name, which users' declarations cannot import. */
export type AlgorithmName = ['fixed', 'sliding', 'sliding-log', 'token-bucket', 'concurrency'][number];

/** The values of a limit's `align`. */
export type Alignment = ['clock', 'first-hit'][number];

const CHOICES: readonly NonNullable<Algorithm['chosenBy']>[] = ALGORITHMS.flatMap(({ chosenBy }) => chosenBy ?? []);
const NAMES: readonly string[] = [...new Set(CHOICES.map(({ algorithm }) => algorithm))];
const ALIGNMENTS: readonly string[] = [...new Set(CHOICES.map(({ align }) => align))];

/** By its own name, as reservation ids and published definitions have it. */
export function algorithmNamed(name: unknown): Algorithm | undefined {
  return ALGORITHMS.find((each) => each.name === name);
}

export function chooseAlgorithm(algorithm: unknown = 'fixed', align: unknown = 'clock'): Algorithm {
  const [name, alignment] = [oneOf('algorithm', algorithm, NAMES), oneOf('align', align, ALIGNMENTS)];
  const chosen = ALGORITHMS.find(({ chosenBy }) => chosenBy?.algorithm === name && chosenBy.align === alignment);
  if (chosen) return chosen;
  throw invalid('align', align, `does not apply to the ${name} algorithm: leave out one of the two`);
}

export const parseStoredKey: ReturnType<typeof keyParser> = keyParser(ALGORITHMS.map(({ keys }) => keys));
