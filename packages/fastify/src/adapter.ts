import { Stream } from 'node:stream';
import type { Decision } from '@tallygate/core';
import { believesAnyone, type NodeAdapter } from '@tallygate/http';
import type { FastifyReply, FastifyRequest } from 'fastify';

type OnRefused = (request: FastifyRequest, reply: FastifyReply, decision: Decision) => unknown;

export const adapter: NodeAdapter<FastifyRequest, FastifyReply> = {
  users: (request) => [(request as { user?: unknown }).user],
  address: (request) => request.ip,
  describe(request) {
    const trustsAll = believesAnyone((value) => Object.create(request, { raw: { value } }).ip);
    return {
      peer: request.socket?.remoteAddress,
      trusts: trustsAll ? 'all' : request.ips ? 'some' : 'none',
      proxyAdvice:
        'write Fastify({ trustProxy: (_address, hop) => hop < 1 }), with the number of proxies in front of the app',
      holders: { request, 'request.raw': request.raw },
      header: (name) => request.headers?.[name],
    };
  },
  expose(request, decision) {
    (request as { rateLimit?: Decision }).rateLimit = decision;
  },
  raw: (reply) => reply.raw,
  setHeader: (reply, name, value) => void reply.header(name, value),
  removeHeader: (reply, name) => void reply.removeHeader(name),
  setStatus: (reply, status) => void reply.code(status),
  // A Buffer skips the route's serializer and keeps the content type as it is.
  send: (reply, body) => void reply.send(Buffer.from(body)),
  onStream(reply, listener) {
    const send = reply.send as (payload: unknown) => FastifyReply;
    reply.send = (payload?: unknown): FastifyReply => {
      if (payload instanceof Response) listener(payload.status);
      else if (payload instanceof ReadableStream || payload instanceof Stream) listener(reply.statusCode);
      return send.call(reply, payload);
    };
  },
  refuse: (onRefused: OnRefused, request, reply, decision) => onRefused(request, reply, decision),
};
