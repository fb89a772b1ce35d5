type Row = number[];

/** How close to 0 `rest` could come, if each column were free to choose its own rows. */
function nearest(rest: Row, choices: Row[][]) {
  const distances = rest.map((left, column) => {
    const sumOf = (pick) => choices.reduce((sum, rows) => sum + pick(...rows.map((row) => row[column])), 0);
    return Math.max(0, sumOf(Math.min) - left, left - sumOf(Math.max));
  });
  return distances.reduce((sum, distance) => sum + distance, 0);
}

/** The least that can be left of `total` when one row from each of `choices` is taken from it. */
export function smallestRest(total: Row, choices: Row[][]) {
  let best = { rest: total, size: Infinity };
  const tried = new Set<string>();
  const search = (rest: Row, [rows, ...later]: Row[][]) => {
    const size = nearest(rest, rows ? [rows, ...later] : []);
    if (size >= best.size) return;
    if (!rows) best = { rest, size };
    for (const row of rows ?? []) {
      const next = rest.map((left, column) => left - row[column]);
      const state = `${later.length}:${next}`;
      if (tried.has(state)) continue;
      tried.add(state);
      search(next, later);
    }
  };
  search(total, choices);
  return best.rest;
}
