import { Cache, receiptKey } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';

/** How long after its timeout a watched call's receipt lasts: the two minutes of an outage, and time to notice its end. */
export const RECALL_WITHIN_MS: number = 150_000;
/** Every slot of a Cluster. Behind a proxy, each hash tag counts as one. */
const MAX_SLOTS: number = 32_768;

export interface Receipt {
  readonly key: string;
  readonly tag: string;
  /** Of the topology that says which slot it is in. */
  readonly version: number;
  uses: number;
}

/** The script compares these as text. */
export function serialOf({ uses }: Receipt): string {
  return String(uses).padStart(12, '0');
}

/** Receipts that last for minutes. Each is used by one call after another, so there are as many as calls in flight. */
export class Receipts {
  readonly #context: Context;
  readonly #free: Cache<Receipt[], Slot> = new Cache(MAX_SLOTS);

  constructor(context: Context) {
    this.#context = context;
  }

  take(slot: Slot, head: string, tag: string, version: number): Receipt {
    const free = this.#free.get(slot)?.pop();
    const receipt =
      free?.version === version
        ? free
        : { key: receiptKey(head, tag, this.#context.nameReceipt()), tag, version, uses: 0 };
    receipt.uses++;
    return receipt;
  }

  /** Its call's end is known. */
  putBack(slot: Slot, receipt: Receipt): void {
    if (!this.#free.get(slot)?.push(receipt)) this.#free.keep(slot, [receipt]);
  }
}
