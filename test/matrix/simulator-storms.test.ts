import { seedsFrom, testStorms } from '../simulator/suites';

// These follow the seeds of `npm test`.
testStorms(seedsFrom(41, 200 * Number(process.env.RUNS ?? 1)));
