import {
  auditKey,
  beside,
  DAY,
  messageOf,
  noteKey,
  type OpenHold,
  ownerKey,
  type Scripts,
  type Tally,
} from '@tallygate/core';
import type { Index, Probe, Records, Scored } from './records.js';
import { CONSOLE_SCRIPT } from './script.generated.js';

const ENTRY_TTL_MS: number = 400 * DAY;
/** See lua/lib/holds.lua. The ticket of an intent starts with `~`, and does not match. */
const HOLD: RegExp = /^([\w-]+)(?:@(\d+))?:(\d+)$/;

function scoredIn(reply: unknown): Scored[] {
  const flat: string[] = Array.isArray(reply) ? reply : [];
  return flat.flatMap((member, at): Scored[] => (at % 2 ? [] : [[member, Number(flat[at + 1])]]));
}

/** A corrupt note is for `doctor` to report. */
export function labelIn(note: string | undefined): string | undefined {
  try {
    const { label } = JSON.parse(note ?? '{}');
    return typeof label === 'string' ? label : undefined;
  } catch {
    return undefined;
  }
}

export class RedisRecords implements Records {
  readonly #scripts: Scripts;
  readonly #head: string;

  constructor(scripts: Scripts, head: string) {
    this.#scripts = scripts;
    this.#head = head;
  }

  async get(keys: string[]): Promise<(string | undefined)[]> {
    return (await this.#each<string | false>(keys, 'get')).map((text) => text || undefined);
  }

  async score(keys: string[], member: string): Promise<number[]> {
    return (await this.#each<[string | false]>(keys, 'score', member)).map(([score]) => Number(score));
  }

  async highest(keys: string[], most: number, below?: number): Promise<Scored[][]> {
    return (await this.#each(keys, 'highest', String(below ?? '+inf'), most)).map(scoredIn);
  }

  add(key: string, id: string, text: string, indexes: readonly Index[]): Promise<string> {
    const keys = [key, auditKey(this.#head, 'serial'), ...indexes.map((each) => each.key)];
    const sizes = indexes.map(({ size }) => size);
    return this.#run(keys, 'add', id, text, String(ENTRY_TTL_MS), sizes);
  }

  async replace(key: string, text: string): Promise<void> {
    await this.#run([key], 'replace', text);
  }

  async remove(key: string, id: string, indexes: readonly Index[]): Promise<void> {
    await this.#run([key, ...indexes.map((each) => each.key)], 'remove', id);
  }

  async holds({ operation: { tag, member }, period: { path }, now }: Tally, most: number): Promise<OpenHold[]> {
    const owner = ownerKey(this.#scripts.headOf(tag), tag, member);
    const [reply] = await this.#each([beside(owner + path, 'holds')], 'holds', String(now), most);
    const holds = scoredIn(reply).flatMap(([text, lapsesAt]) => {
      const [, ticket, chargedAt, amount] = HOLD.exec(text) ?? [];
      return ticket ? { ticket, lapsesAt, amount: Number(amount), chargedAt: Number(chargedAt) || undefined } : [];
    });
    const notes = await this.get(holds.map(({ ticket }) => noteKey(owner, path, ticket)));
    return holds.map((hold, at) => ({ ...hold, label: labelIn(notes[at]) }));
  }

  probe(): Promise<Probe[]> {
    const probes = this.#scripts.servers().map(async ([address, key]): Promise<Probe> => {
      const startedAt = performance.now();
      const found = await this.#run<string>([key], 'info').then(
        (text) => ({ info: Object.fromEntries(text.split('\r\n').map((line) => line.split(':', 2))) }),
        (error: unknown) => ({ info: {}, error: messageOf(error) }),
      );
      return { address, latencyMs: performance.now() - startedAt, ...found };
    });
    return Promise.all(probes);
  }

  async #each<Reply>(keys: string[], ...call: unknown[]): Promise<Reply[]> {
    return keys.length > 0 ? this.#run(keys, ...call) : [];
  }

  async #run<Reply>(keys: string[], ...call: unknown[]): Promise<Reply> {
    return JSON.parse(await this.#scripts.run(CONSOLE_SCRIPT, keys, JSON.stringify(call)));
  }
}
