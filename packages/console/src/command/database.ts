import { keyHead, partitionsKey, type RedisClient } from '@tallygate/core';
import type { Desk } from '../desk/desk.js';
import { type Connection, connect } from './connection.js';
import { guarded, type Server, type Target, unlessForbidden } from './server.js';

export type { Server, Target };

/** One limiter's keys, wherever they are. */
export class Database {
  readonly target: Target;
  /** The start of every key. */
  readonly head: string;
  readonly client: RedisClient;
  readonly servers: readonly Server[];
  readonly isCluster: boolean;
  readonly hasSlots: boolean;
  /** With a config, what the app has declared. */
  readonly declared: Desk | undefined;
  readonly #connection: Connection;

  private constructor(target: Target, connection: Connection, declared: Desk | undefined) {
    this.declared = declared;
    this.target = target;
    this.head = keyHead(target.prefix);
    this.client = connection.client;
    this.servers = connection.servers;
    this.isCluster = connection.isCluster;
    this.hasSlots = connection.hasSlots;
    this.#connection = connection;
  }

  static async open(target: Target, declared?: Desk): Promise<Database> {
    return new Database(target, await connect(target), declared);
  }

  /** The number of partitions on record, if there is one and it may be read. */
  async partitions(): Promise<number | undefined> {
    const key = partitionsKey(this.head);
    const recorded = await unlessForbidden(this.send<string | null>(key, 'GET', key));
    return recorded && /^[1-9]\d{0,3}$/.test(recorded) ? Number(recorded) : undefined;
  }

  /** Sends a command to the server that has `key`, following it if it moves. */
  send<Reply>(key: string, ...args: string[]): Promise<Reply> {
    return guarded(`${args[0]} failed`, this.target.timeoutMs, this.#connection.route(key, args));
  }
}
