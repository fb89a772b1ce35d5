import {
  type Cursor,
  type OverrideChange,
  type OverrideStore,
  overrideKeys,
  type Page,
  type Scope,
  type Snapshot,
  tooManyOverrides,
} from '@tallygate/core';
import type { Context } from '../context.js';
import type { Errands } from '../errands.js';
import { Script } from '../script.js';
import { readText } from '../topology/survey.js';
import { ServerClock } from '../transport/clock.js';
import { argumentOf, idOf, type Line, recordOf, scopeOf } from './lines.js';
import { OVERRIDES_SCRIPT } from './script.generated.js';

type ReadReply = [time: number, version: number, floor: number, lines: Line[], cleared: string[], lastCleared: number];
type WriteReply = [time: number, version?: number, results?: (Line | null | 'full')[]];

interface Write {
  readonly change: OverrideChange;
  readonly now: number | undefined;
  resolve(stored: Snapshot): void;
  reject(error: unknown): void;
}

const SCRIPT: Script = new Script(OVERRIDES_SCRIPT);
/** How much one call takes on, so that it holds Redis for well under a millisecond. */
const PAGE_SIZE: number = 200;
const IDS_PER_CALL: number = 50;
const CHANGES_PER_CALL: number = 16;
const START: Cursor = { set: 0, cleared: 0 };
const NONE: Page = { version: 0, records: [], cleared: [], isFirst: true, isLast: true, next: START };

/** The overrides of one prefix. Their keys share a hash tag, so every topology is the same to them. */
export class RedisOverrides implements OverrideStore {
  readonly #context: Context;
  readonly #errands: Errands;
  readonly #keys: [string, ...string[]];
  readonly #clock: ServerClock = new ServerClock();
  #onFirstRead: (() => void) | undefined;
  #writes: Write[] = [];
  #isWriting: boolean = false;
  #isLoaded: boolean = false;

  /** `onFirstRead` may start what else a first decision needs, so that the two overlap. */
  constructor(context: Context, errands: Errands, onFirstRead?: () => void) {
    this.#context = context;
    this.#errands = errands;
    this.#keys = overrideKeys(context.head);
    this.#onFirstRead = onFirstRead;
  }

  now(): number {
    const { runtime } = this.#context;
    return this.#clock.known && !this.#clock.forbidden ? this.#clock.at(runtime.now()) : runtime.wallClock();
  }

  read(cursor: Cursor = START, patienceMs?: number): Promise<Page> {
    this.#onFirstRead?.();
    this.#onFirstRead = undefined;
    return this.#errands.run(async () => {
      // Where there never were overrides, one GET says so, and their script is not even loaded.
      if (cursor.cleared === 0 && !(await readText(this.#context, this.#keys[0]))) return NONE;
      return this.#readAfter(cursor);
    }, patienceMs);
  }

  async find(scopes: readonly Scope[], patienceMs?: number): Promise<Snapshot> {
    const ids = scopes.map(idOf);
    const replies = await Promise.all(
      Array.from({ length: Math.ceil(ids.length / IDS_PER_CALL) }, (_, index) => {
        const some = ids.slice(index * IDS_PER_CALL, (index + 1) * IDS_PER_CALL);
        return this.#errands.run(() => this.#ask<[number, number, Line[]]>('find', some), patienceMs);
      }),
    );
    const lines = replies.flatMap(([, , found]) => found);
    const found = new Set(lines.map(([, id]) => id));
    return {
      version: replies[0]?.[1] ?? 0,
      records: lines.map(recordOf),
      cleared: scopes.filter((scope) => !found.has(idOf(scope))),
    };
  }

  write(change: OverrideChange, now: number | undefined): Promise<Snapshot> {
    return new Promise((resolve, reject) => {
      this.#writes.push({ change, now, resolve, reject });
      if (!this.#isWriting) this.#drain();
    });
  }

  async #readAfter(cursor: Cursor): Promise<Page> {
    const isFirst = cursor.cleared === 0;
    const reply = await this.#ask<ReadReply>('read', cursor.set, cursor.cleared, PAGE_SIZE);
    const [, version, floor, lines, cleared, lastCleared] = reply;
    if (version === 0) return NONE;
    // Clearings that it has not seen are forgotten, or the server has lost changes that it has seen.
    if (!isFirst && (cursor.cleared < floor || Math.max(cursor.set, cursor.cleared) > version))
      return this.#readAfter(START);
    const next = {
      set: lines.length < PAGE_SIZE ? version : (lines.at(-1) as Line)[0],
      cleared: cleared.length < PAGE_SIZE ? version : lastCleared,
    };
    const isLast = next.set === version && next.cleared === version;
    return { version, records: lines.map(recordOf), cleared: cleared.map(scopeOf), isFirst, isLast, next };
  }

  /** One call at a time, which keeps the order and leaves Redis to the decisions. A fault fails all that wait. */
  async #drain(): Promise<void> {
    this.#isWriting = true;
    while (this.#writes.length > 0) {
      const writes = this.#writes;
      this.#writes = [];
      try {
        for (let at = 0; at < writes.length; at += CHANGES_PER_CALL) {
          await this.#send(writes.slice(at, at + CHANGES_PER_CALL));
        }
      } catch (error) {
        for (const { reject } of [...writes, ...this.#writes.splice(0)]) reject(error);
      }
    }
    this.#isWriting = false;
  }

  /** The script refuses a call that comes after its caller has given up, which a client's queue may bring about. */
  async #send(writes: readonly Write[]): Promise<void> {
    const { runtime, timeoutMs } = this.#context;
    const endsAt = runtime.now() + timeoutMs;
    const changes = writes.map(({ change }) => argumentOf(change));
    const [, version = 0, results = []] = await this.#errands.run(async () => {
      if (!this.#clock.known) await this.#ask('find', []);
      const reply = await this.#ask<WriteReply>('write', changes, this.#clock.at(endsAt), writes[0]?.now ?? null);
      if (reply.length === 1) throw new Error('the call came too late');
      return reply;
    });
    for (const [at, { change, resolve, reject }] of writes.entries()) {
      const result = results[at];
      if (result === 'full') reject(tooManyOverrides());
      else if (result && change.to) resolve({ version, records: [recordOf(result)], cleared: [] });
      else resolve({ version, records: [], cleared: [change] });
    }
  }

  async #ask<Reply extends [number, ...unknown[]]>(verb: string, ...rest: unknown[]): Promise<Reply> {
    const { runtime } = this.#context;
    const sentAt = runtime.now();
    const first = !this.#isLoaded && verb !== 'write';
    this.#isLoaded = true;
    const argument = JSON.stringify([verb, runtime.wallClock(), ...rest]);
    const reply = JSON.parse(await SCRIPT.ask(this.#context, this.#keys, argument, first)) as Reply;
    this.#clock.learn(reply[0], sentAt, runtime.now());
    return reply;
  }
}
