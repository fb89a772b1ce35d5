/** Properties are seeded. `SEED=7 RUNS=20 npm test` tries other cases, and twenty times as many. */
export const seeded = (numRuns) => ({
  seed: Number(process.env.SEED ?? 20261225),
  numRuns: numRuns * Number(process.env.RUNS ?? 1),
});
