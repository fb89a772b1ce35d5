import { type Clock, SECOND } from './clock';
import type { Process } from './process';
import type { Random } from './random';
import type { Command, Node, Store } from './store';

/** When a connection that has gone silent is given up, which fails what was sent on it. */
const KEEP_ALIVE_MS = 30 * SECOND;

/** Decides what becomes of a call. */
export type Weather = (call: Call) => void;

export const CALM: Weather = (call) => call.deliver();

/** One command, from a process to a node and back. */
export class Call {
  readonly process: Process;
  readonly node: Node;
  readonly reply: Promise<unknown>;
  readonly #network: Network;
  readonly #command: Command;
  readonly #name: string;
  #settle: (reply: unknown) => void;

  constructor(network: Network, process: Process, command: Command, number: number) {
    this.process = process;
    this.node = network.store.nodeOf(command);
    this.reply = new Promise((resolve, reject) => {
      this.#settle = (reply) => (reply instanceof Error ? reject(reply) : resolve(reply));
    });
    this.#network = network;
    this.#command = command;
    this.#name = `#${number}`;
    this.note(`${process.name} -> ${this.node.address} ${command.args.join(' ')} ${command.keys.join(' ')}`);
  }

  note(line: string) {
    this.#network.clock.note(`    ${this.#name} ${line}`);
  }

  /** Sends one copy. The delays add to the usual latency, and `Infinity` loses the reply. */
  deliver({ callMs = 0, replyMs = 0, onceApplied = () => {} } = {}) {
    const { clock, store } = this.#network;
    const arrive = async () => {
      if (clock.now < this.node.stalledUntil) return clock.after(this.node.stalledUntil - clock.now + 0.01, arrive);
      const reply = await store.run(this.#command);
      this.note(`${this.node.address} answers ${reply instanceof Error ? reply.message.slice(0, 40) : reply}`);
      onceApplied();
      this.#answer(reply, replyMs);
    };
    clock.after(callMs + this.#network.latencyMs(), arrive);
  }

  /** The client says that the connection has failed, unless it has had a reply by then. */
  fail(afterMs = KEEP_ALIVE_MS) {
    this.#answer(new Error('read ECONNRESET'), afterMs);
  }

  /** The client opens a new connection, as it does before it sends a command again by itself. */
  reconnect() {
    this.process.connections.set(this.node.address, { stream: {} });
  }

  #answer(reply: unknown, afterMs: number) {
    this.process.after(afterMs + this.#network.latencyMs(), () => this.#settle(reply));
  }
}

/** Carries the calls of every process, in no set order. */
export class Network {
  weather: Weather = CALM;
  readonly clock: Clock;
  readonly store: Store;
  readonly #random: Random;
  #calls = 0;

  constructor(clock: Clock, store: Store, random: Random) {
    this.clock = clock;
    this.store = store;
    this.#random = random;
  }

  latencyMs() {
    return this.#random.between(0.1, 1.5);
  }

  /** As much of an ioredis client as a limiter uses. */
  clientFor(process: Process) {
    const { store } = this;
    for (const { address } of store.nodes) process.connections.set(address, { stream: {} });
    return {
      isCluster: store.nodes.length > 1,
      slots: new Proxy([], { get: (_, slot) => [store.nodeOfSlot(Number(slot)).address] }),
      connectionPool: { getInstanceByKey: (address) => process.connections.get(address) },
      get stream() {
        return process.connections.get(store.nodes[0].address).stream;
      },
      connect() {},
      defineCommand() {},
      call: (name, [script, keyCount, ...rest]) =>
        this.#send(process, { name, script, keys: rest.slice(0, keyCount), args: rest.slice(keyCount) }),
    };
  }

  #send(process: Process, command: Command) {
    if (!process.isRunning) return new Promise(() => {});
    const call = new Call(this, process, command, ++this.#calls);
    (process.isSheltered ? CALM : this.weather)(call);
    return call.reply;
  }
}
