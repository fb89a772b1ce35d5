/** The log of changes. An entry is written before its change is made, so none goes unrecorded or is made twice. */
import { auditKey, invalid, type Runtime, sleep, TallygateError } from '@tallygate/core';
import type { Index, Records } from '../records/records.js';
import { parseWho } from './keys.js';
import type { Change, Figures, Log, Logged } from './views.js';

/** A change that takes another back. It is made only while the key still stands as `expects` says. */
export interface Inverse extends Change {
  readonly expects?: Figures;
  /** When what it brings back ends. */
  readonly until?: number | null;
  readonly note?: string;
}

export interface Entry extends Omit<Logged, 'canUndo'> {
  /** Differs when the same id is given to another change. */
  readonly fingerprint: string;
  readonly inverse?: Inverse;
}

export interface Result {
  readonly after: Figures;
  readonly inverse?: Inverse;
}

const MAX_ENTRIES: number = 100_000;
const MAX_ENTRIES_OF_KEY: number = 1000;
const POLL_MS: number = 50;
/** A reset of a leased limit takes a second. */
const PATIENCE_MS: number = 3000;

export function parseChangeId(id: unknown): string {
  if (typeof id === 'string' && /^[\w-]{8,100}$/.test(id)) return id;
  throw invalid('the id of a change', id, 'is not valid: give 8 to 100 letters, digits and dashes');
}

export function toLogged({ fingerprint: _, inverse, ...entry }: Entry): Logged {
  return { ...entry, canUndo: inverse !== undefined && entry.undoneBy === undefined };
}

function parseEntry(text: string | undefined): Entry | undefined {
  try {
    const { attempt: _, ...entry } = JSON.parse(text ?? '');
    return typeof entry.what === 'string' ? entry : undefined;
  } catch {
    return undefined;
  }
}

/** Bad input is turned away before anything is written. */
export function isBadInput(error: unknown): boolean {
  return error instanceof TallygateError && /^(INVALID|UNKNOWN|TOO_MANY)_/.test(error.code);
}

export class Audit {
  readonly #records: Records;
  readonly #head: string;
  readonly #runtime: Runtime;

  constructor(records: Records, head: string, runtime: Runtime) {
    this.#records = records;
    this.#head = head;
    this.#runtime = runtime;
  }

  /** Newest first. */
  async list(keyId: string | undefined, most: number, before?: number): Promise<Log> {
    const index = keyId === undefined ? auditKey(this.#head) : auditKey(this.#head, 'of', keyId);
    const [found = []] = await this.#records.highest([index], most + 1, before);
    const page = found.slice(0, most);
    const texts = await this.#records.get(page.map(([id]) => this.#keyOf(id)));
    const entries = texts.flatMap((text) => parseEntry(text) ?? []).map(toLogged);
    return { entries, next: found.length > most ? page.at(-1)?.[1] : undefined };
  }

  async find(id: string): Promise<Entry | undefined> {
    return parseEntry((await this.#records.get([this.#keyOf(id)]))[0]);
  }

  update(entry: Entry): Promise<void> {
    return this.#records.replace(this.#keyOf(entry.id), JSON.stringify(entry));
  }

  /** Runs `apply`, unless an entry with this id is there. */
  async once(entry: Entry, apply: () => Promise<Result>): Promise<Entry> {
    const indexes: Index[] = [
      { key: auditKey(this.#head), size: MAX_ENTRIES },
      { key: auditKey(this.#head, 'of', parseWho(entry.key).id), size: MAX_ENTRIES_OF_KEY },
    ];
    // It tells a call that was sent again from a second click.
    const text = JSON.stringify({ ...entry, attempt: this.#runtime.randomBytes(9).toString('base64url') });
    if ((await this.#records.add(this.#keyOf(entry.id), entry.id, text, indexes)) !== text)
      return this.outcomeOf(entry);
    const result = await apply().catch(async (error: unknown) => {
      if (isBadInput(error)) await this.#records.remove(this.#keyOf(entry.id), entry.id, indexes);
      throw error;
    });
    await this.update({ ...entry, ...result });
    return { ...entry, ...result };
  }

  /** Waits for the call that has made the entry to finish it. */
  async outcomeOf({ id, fingerprint }: Pick<Entry, 'id' | 'fingerprint'>): Promise<Entry> {
    const deadline = this.#runtime.now() + PATIENCE_MS;
    for (let entry = await this.find(id); entry && this.#runtime.now() < deadline; entry = await this.find(id)) {
      if (entry.fingerprint !== fingerprint) {
        throw new TallygateError('IDEMPOTENCY_MISMATCH', 'another change was made under this id: start afresh');
      }
      if (entry.after) return entry;
      await sleep(this.#runtime, POLL_MS);
    }
    throw new TallygateError(
      'IDEMPOTENCY_MISMATCH',
      'this change was begun before and not confirmed: look at the figures, and if it is still needed, make it as a new change',
    );
  }

  #keyOf(id: string): string {
    return auditKey(this.#head, 'entry', id);
  }
}
