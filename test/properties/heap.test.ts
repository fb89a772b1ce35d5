import fc from 'fast-check';
import { Heap, HeapItem } from '../../packages/core/src/waiting/heap';
import { seeded } from '../support/property';

class Item extends HeapItem {
  rank = 0;
  precedes(other) {
    return this.rank < other.rank;
  }
}

test('the heap of the scheduler always has the least of what was added and not deleted', () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'delete', 'take'), fc.nat(40));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 300, size: 'max' }), (steps) => {
      const items = Array.from({ length: 41 }, (_, rank) => Object.assign(new Item(), { rank }));
      const [heap, model] = [new Heap(), new Set()];
      for (const [verb, rank] of steps) {
        if (verb === 'take') model.delete(heap.take()?.rank);
        else if (verb === 'delete') expect(heap.delete(items[rank])).toBe(model.delete(rank));
        else if (model.size < model.add(rank).size) heap.add(items[rank]);
        expect(heap.first?.rank ?? Infinity).toBe(Math.min(...model));
      }
    }),
    seeded(100),
  );
});
