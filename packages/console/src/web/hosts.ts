/** Translation between a host and the handler, and no policy. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Handler, Incoming } from './exchange.js';

interface KoaContext {
  readonly req: IncomingMessage;
  readonly request: object;
  status: number;
  body: unknown;
  set(headers: Record<string, string>): void;
}

interface FastifyReply {
  readonly request: { readonly raw: IncomingMessage };
  code(status: number): unknown;
  headers(headers: Record<string, string>): unknown;
  send(body: string): unknown;
}

/** The console, for each kind of host. Each answers on whatever path it is mounted. */
export interface SupportConsole {
  /**
   * For Node's own server, Express, Fastify and Nest. `authorize` gets the first argument.
   * @example
   * app.use('/admin/limits', support.node);
   */
  readonly node: (request: object, response: object) => Promise<void>;
  /**
   * For Koa. `authorize` gets the context.
   * @example
   * router.all('/admin/limits', support.koa);
   */
  readonly koa: (context: object) => Promise<void>;
  /**
   * For Hono, Next.js, Bun and Deno. `authorize` gets both arguments.
   * @example
   * export const GET = support.fetch;
   * export const POST = support.fetch;
   */
  readonly fetch: (request: Request, context?: unknown) => Promise<Response>;
}

function queryOf(url: string = ''): URLSearchParams {
  return new URLSearchParams(/\?.*/s.exec(url)?.[0]);
}

/** A body parser that has read the stream leaves its result on `holder`. */
function fromNode(req: IncomingMessage, holder: object, own: object): Incoming {
  const { method = 'GET', url, headers } = req;
  return {
    method,
    query: queryOf(url),
    header: (name) => (name === 'host' ? (headers.host ?? headers[':authority']) : headers[name])?.toString(),
    body: req.readableEnded ? { parsed: Reflect.get(holder, 'body') } : req,
    host: [own],
  };
}

export function hostsFor(handle: Handler): SupportConsole {
  async function onFastify(request: object, reply: FastifyReply): Promise<void> {
    const { status, headers, body } = await handle(fromNode(reply.request.raw, request, request));
    reply.code(status);
    reply.headers(headers);
    await reply.send(body);
  }

  return {
    async node(request, response) {
      // Fastify's hooks run only for what is sent through its reply.
      if ('raw' in response) return onFastify(request, response as unknown as FastifyReply);
      const { status, headers, body } = await handle(fromNode(request as IncomingMessage, request, request));
      (response as ServerResponse).writeHead(status, headers).end(body);
    },

    async koa(context) {
      const ctx = context as KoaContext;
      const { status, headers, body } = await handle(fromNode(ctx.req, ctx.request, ctx));
      ctx.status = status;
      ctx.set(headers);
      ctx.body = body;
    },

    async fetch(request, context) {
      const { method, headers, body: stream } = request;
      const url = new URL(request.url);
      const { body, ...init } = await handle({
        method,
        query: url.searchParams,
        header: (name) => headers.get(name) ?? (name === 'host' ? url.host : undefined),
        body: stream ?? { parsed: '' },
        host: [request, context],
      });
      return new Response(method === 'HEAD' ? null : body, init);
    },
  };
}
