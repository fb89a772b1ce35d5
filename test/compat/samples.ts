/** How much longer than in the samples a set of holds now lasts: a day for its traces, which a first-hit window's minute is part of. */
export function traceSecondsOf(key) {
  if (!key.endsWith(':holds') || key.includes(':slots:')) return 0;
  return 86_400 - (key.includes(':first:') ? 60 : 0);
}

/** Stores a sample's values. Each line of a journal is its time and then its fields. */
export async function restore(admin, values) {
  for (const [key, value] of Object.entries(values)) {
    if (key.endsWith(':journal')) {
      for (const [index, [at, ...fields]] of value.entries()) await admin.xadd(key, `${at}-${index}`, ...fields);
    } else if (Array.isArray(value)) await admin.zadd(key, ...value.toReversed());
    else await admin.set(key, typeof value === 'string' ? value : JSON.stringify(value));
  }
}
