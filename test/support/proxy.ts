import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';

/** A loopback TCP proxy in front of one Redis server, which breaks connections on request. */
export class FaultProxy {
  /** The port that new connections go to. */
  target: number;
  /** How many of the faults that were asked for have happened. */
  faults: number = 0;
  readonly #server: Server = createServer({ noDelay: true }, (client) => this.#join(client));
  readonly #sockets: Set<Socket> = new Set();
  #trap: { pattern: RegExp; loses: 'request' | 'reply' } | undefined;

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
      const trap = this.#trap?.pattern.test(chunk.toString()) ? this.#trap : undefined;
      if (trap) this.#trap = undefined;
      doomed ||= trap?.loses === 'reply';
      if (trap?.loses === 'request') drop();
      else redis.write(chunk);
    });
    redis.on('data', (chunk) => (doomed ? drop() : client.write(chunk)));
    this.#track(client, redis);
    this.#track(redis, client);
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
