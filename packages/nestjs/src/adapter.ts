import { Stream } from 'node:stream';
import { HttpException } from '@nestjs/common';
import type { Adapter } from '../../core/src/http/adapter.js';
import { adapter as express } from '../../express/src/adapter.js';
import { adapter as fastify } from '../../fastify/src/adapter.js';

/** Express extends Node's own request and response, which are streams. Fastify wraps them. */
function platformOf(message: object): Adapter<object, object> {
  return message instanceof Stream ? express : fastify;
}

export const adapter: Adapter<object, object> = {
  users: (request) => platformOf(request).users(request),
  address: (request) => platformOf(request).address(request),
  trustsEveryProxy: (request) => platformOf(request).trustsEveryProxy(request),
  expose: (request, decision) => platformOf(request).expose(request, decision),
  raw: (response) => platformOf(response).raw(response),
  setHeader: (response, name, value) => platformOf(response).setHeader(response, name, value),
  setStatus: (response, status) => platformOf(response).setStatus(response, status),
  // Thrown, so that the app's exception filters and outer interceptors see it as they see any other refusal.
  send(_response, problem) {
    throw Object.assign(new HttpException({ ...problem }, problem.status), { message: problem.title });
  },
  refuse: (onRefused, request, response, decision) =>
    platformOf(request).refuse(onRefused, request, response, decision),
};
