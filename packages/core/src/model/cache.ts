/** A map that starts again when it is full, for values that are merely costly to make. */
export class Cache<Value> extends Map<string, Value> {
  readonly #capacity: number;

  constructor(capacity: number) {
    super();
    this.#capacity = capacity;
  }

  keep(key: string, value: Value): Value {
    if (this.size >= this.#capacity) this.clear();
    this.set(key, value);
    return value;
  }
}
