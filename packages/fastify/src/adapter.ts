import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Adapter } from '../../core/src/http/adapter.js';
import type { Decision } from '../../core/src/model/decision.js';

export type OnRefused = (request: FastifyRequest, reply: FastifyReply, decision: Decision) => unknown;

const FORGED: string = '192.0.2.1';

export const adapter: Adapter<FastifyRequest, FastifyReply> = {
  users: (request) => [(request as { user?: unknown }).user],
  address: (request) => request.ip,
  // Fastify does not show its trustProxy setting, so it is asked about a made-up chain of strangers.
  trustsEveryProxy(request) {
    const headers = { 'x-forwarded-for': `${FORGED}${', 198.51.100.1'.repeat(16)}` };
    const raw = { headers, socket: { remoteAddress: '203.0.113.1' } };
    return Object.create(request, { raw: { value: raw } }).ip === FORGED;
  },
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
