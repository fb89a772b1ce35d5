/** A promise of the product was broken. Any other error in a run is a failure too, and is shown with its stack. */
export class Violation extends Error {}

export function ensure(holds: unknown, broken: string) {
  if (!holds) throw new Violation(broken);
}
