/** An item is its own node, so it is in one heap at a time, and a million heaps of one item cost next to nothing. */
export abstract class HeapItem {
  child: this | undefined;
  next: this | undefined;
  /** The sibling before it, or else its parent. */
  previous: this | undefined;

  /** The answer must not change while both are in a heap. */
  abstract precedes(other: this): boolean;
}

function join<Item extends HeapItem>(a: Item | undefined, b: Item | undefined): Item | undefined {
  if (!a || !b) return a ?? b;
  const parent = b.precedes(a) ? b : a;
  const child = parent === a ? b : a;
  child.next = parent.child;
  child.previous = parent;
  if (parent.child) parent.child.previous = child;
  parent.child = child;
  return parent;
}

/** Returns the sibling that followed it. */
function detach<Item extends HeapItem>(item: Item | undefined): Item | undefined {
  if (!item) return undefined;
  const { next } = item;
  item.next = undefined;
  item.previous = undefined;
  return next;
}

/** Joins siblings two by two and then from the last pair back, which is what keeps the tree shallow. */
function joinAll<Item extends HeapItem>(first: Item | undefined): Item | undefined {
  const pairs: (Item | undefined)[] = [];
  for (let one = first; one; ) {
    const other = detach(one);
    const rest = detach(other);
    pairs.push(join(one, other));
    one = rest;
  }
  return pairs.reduceRight(join, undefined);
}

/** A pairing heap: adding takes constant time, and deleting any item logarithmic time on average. */
export class Heap<Item extends HeapItem> {
  first: Item | undefined;

  add(item: Item): void {
    this.first = join(this.first, item);
  }

  /** Says whether it was there. It must not be in another heap. */
  delete(item: Item): boolean {
    const { previous, next, child } = item;
    if (item === this.first) this.first = undefined;
    else if (!previous) return false;
    else if (previous.child === item) previous.child = next;
    else previous.next = next;
    if (next) next.previous = previous;
    detach(item);
    item.child = undefined;
    this.first = join(this.first, joinAll(child));
    return true;
  }

  take(): Item | undefined {
    const { first } = this;
    if (first) this.delete(first);
    return first;
  }
}
