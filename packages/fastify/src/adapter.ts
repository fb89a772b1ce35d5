import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Adapter } from '../../core/src/http/adapter.js';
import { believesAnyone } from '../../core/src/http/address.js';
import type { Decision } from '../../core/src/model/decision.js';

export type OnRefused = (request: FastifyRequest, reply: FastifyReply, decision: Decision) => unknown;

export const adapter: Adapter<FastifyRequest, FastifyReply> = {
  users: (request) => [(request as { user?: unknown }).user],
  address: (request) => request.ip,
  trustsEveryProxy: (request) => believesAnyone((value) => Object.create(request, { raw: { value } }).ip),
  expose(request, decision) {
    (request as { rateLimit?: Decision }).rateLimit = decision;
  },
  raw: (reply) => reply.raw,
  setHeader: (reply, name, value) => void reply.header(name, value),
  setStatus: (reply, status) => void reply.code(status),
  // A Buffer skips the route's serializer and keeps the content type as it is.
  send: (reply, body) => void reply.send(Buffer.from(body)),
  refuse: (onRefused: OnRefused, request, reply, decision) => onRefused(request, reply, decision),
};
