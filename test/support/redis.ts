import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A real redis-server on a free loopback port, with a connection for looking inside it. */
export class RedisServer {
  readonly port: number;
  readonly url: string;
  readonly admin: Redis;
  readonly #args: string[];
  readonly #dir: string = mkdtempSync(join(tmpdir(), 'tallygate-'));
  #process: ChildProcess | undefined;

  private constructor(port: number, args: string[]) {
    this.port = port;
    this.url = `redis://127.0.0.1:${port}`;
    this.#args = [...args, '--port', String(port), '--bind', '127.0.0.1', '--save', '', '--dir', this.#dir];
    this.admin = new Redis(this.url, {
      lazyConnect: true,
      retryStrategy: () => 20,
      maxRetriesPerRequest: null,
      disconnectTimeout: 0,
    });
    this.admin.on('error', () => undefined);
  }

  /** Another process may take the port first, so a failed start is tried again on a new one. */
  static async start(
    args: string[] = [],
    portOf: () => Promise<number> = freePort,
    attempts: number = 3,
  ): Promise<RedisServer> {
    const server = new RedisServer(await portOf(), args);
    try {
      await server.boot();
      return server;
    } catch (error) {
      await server.stop();
      if (attempts <= 1) throw error;
      return RedisServer.start(args, portOf, attempts - 1);
    }
  }

  get pid(): number | undefined {
    return this.#process?.pid;
  }

  /** Starts the process, again after `kill`. */
  boot(): Promise<void> {
    const child = spawn(process.env.REDIS_SERVER_BIN as string, this.#args, { stdio: ['ignore', 'pipe', 'inherit'] });
    this.#process = child;
    return new Promise((resolve, reject) => {
      let log = '';
      child.stdout.on('data', (chunk) => {
        log = (log + chunk).slice(-4000);
        if (/Ready to accept connections|Sentinel ID is/.test(log)) resolve();
      });
      child.on('error', reject).on('exit', () => reject(new Error(`redis-server ended:\n${log}`)));
    });
  }

  /** `SIGSTOP` hangs the server with its connections open, and `SIGCONT` lets it go on. */
  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#process?.kill(signal);
  }

  async kill(): Promise<void> {
    const child = this.#process;
    if (child?.exitCode === null && child.signalCode === null && child.kill('SIGKILL')) await once(child, 'exit');
  }

  async stop(): Promise<void> {
    this.admin.disconnect();
    await this.kill();
    rmSync(this.#dir, { recursive: true, force: true });
  }
}
