import { seedsFrom, testStorms } from '../simulator/suites';

// These follow the seeds of `npm test`.
testStorms(seedsFrom(41, Number(process.env.SEEDS ?? 500)));
