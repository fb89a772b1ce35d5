/** How much longer than in the samples a set of holds now lasts: a day for its traces, which a first-hit window's minute is part of. */
export function traceSecondsOf(key) {
  if (!key.endsWith(':holds') || key.includes(':slots:')) return 0;
  return 86_400 - (key.includes(':first:') ? 60 : 0);
}
