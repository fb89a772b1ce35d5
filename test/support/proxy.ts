import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** A loopback TCP proxy in front of one Redis server, which breaks connections on request. */
export class FaultProxy {
  /** The port that new connections go to. */
  target: number;
  /** How many of the faults that were asked for have happened. */
  faults: number = 0;
  /** Half of it is added to each direction. */
  roundTripMs: number = 0;
  /** Requests pass at no more than this rate, as if Redis were that slow. */
  bytesPerMs: number = Infinity;
  /** New connections are dropped at once. */
  refuses: boolean = false;
  #busyUntil: number = 0;
  #trickled: Promise<void> = Promise.resolve();
  /** How often a client has had to hear from Redis before it sent more, plus one. */
  roundTrips: number = 0;
  #delayed: Buffer | undefined;
  #answered: boolean = true;
  readonly #server: Server = createServer({ noDelay: true }, (client) =>
    this.refuses ? client.destroy() : this.#join(client),
  );
  readonly #sockets: Set<Socket> = new Set();
  #trap: { pattern: RegExp; loses: 'request' | 'reply' | 'order' } | undefined;

  private constructor(target: number) {
    this.target = target;
  }

  static async start(target: number): Promise<FaultProxy> {
    const proxy = new FaultProxy(target);
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Redis gets the next request that matches, and the connection drops in place of the reply. */
  loseReply(pattern: RegExp = /evalsha/i): void {
    this.#trap = { pattern, loses: 'reply' };
  }

  /** The connection drops in place of the next request that matches. */
  loseRequest(pattern: RegExp = /evalsha/i): void {
    this.#trap = { pattern, loses: 'request' };
  }

  /** The connection drops, and the next request that matches is delayed until `deliver` is called. */
  delayRequest(pattern: RegExp = /evalsha/i): void {
    this.#trap = { pattern, loses: 'order' };
  }

  /** Resolves once Redis has run the delayed request. */
  async deliver(): Promise<void> {
    const redis = connect({ port: this.target, host: '127.0.0.1' });
    redis.write(this.#delayed as Buffer);
    await once(redis, 'data');
    redis.destroy();
  }

  /** Drops every connection. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** The present connections stay open and carry nothing more, as when a peer vanishes. New ones work. */
  silence(): void {
    for (const socket of this.#sockets) socket.removeAllListeners('data');
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  #join(client: Socket): void {
    const redis = connect({ port: this.target, host: '127.0.0.1', noDelay: true });
    let doomed = false;
    const drop = (): void => {
      this.faults++;
      client.destroy();
      redis.destroy();
    };
    client.on('data', (chunk) => {
      if (this.#answered) this.roundTrips++;
      this.#answered = false;
      const trap = this.#trap?.pattern.test(chunk.toString()) ? this.#trap : undefined;
      if (trap) this.#trap = undefined;
      doomed ||= trap?.loses === 'reply';
      if (trap?.loses === 'order') this.#delayed = chunk;
      if (trap && trap.loses !== 'reply') drop();
      else if (this.bytesPerMs < Infinity) this.#trickle(redis, chunk);
      else this.#forward(redis, chunk);
    });
    redis.on('data', (chunk) => (doomed ? drop() : this.#forward(client, chunk, true)));
    this.#track(client, redis);
    this.#track(redis, client);
  }

  #trickle(socket: Socket, chunk: Buffer): void {
    for (let start = 0; start < chunk.length; start += 1024) {
      const part = chunk.subarray(start, start + 1024);
      const dueAt = Math.max(this.#busyUntil, performance.now()) + part.length / this.bytesPerMs;
      this.#busyUntil = dueAt;
      this.#trickled = this.#trickled.then(async () => {
        if (dueAt > performance.now()) await sleep(dueAt - performance.now());
        socket.write(part);
      });
    }
  }

  #forward(socket: Socket, chunk: Buffer, isReply: boolean = false): void {
    const write = (): void => {
      this.#answered ||= isReply;
      socket.write(chunk);
    };
    if (this.roundTripMs === 0) write();
    else setTimeout(write, this.roundTripMs / 2);
  }

  #track(socket: Socket, other: Socket): void {
    this.#sockets.add(socket);
    socket.on('error', () => undefined);
    socket.on('close', () => {
      this.#sockets.delete(socket);
      other.destroy();
    });
  }
}
