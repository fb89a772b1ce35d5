import 'reflect-metadata';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import Router from '@koa/router';
import { All, Controller, Module, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import request from 'supertest';
import { useLimiters } from '../support/stores';
import { appOn } from './support';

const PATH = '/admin/limits';

const onExpress = (make, parser) => (support) =>
  make()
    .use(parser, (req, _res, next) => next(void Object.assign(req, { staff: req.get('x-staff') })))
    .use(PATH, support.node);

function onKoa(support, parses) {
  const app = new Koa().use(async (ctx, next) => {
    ctx.staff = ctx.get('x-staff');
    if (parses && ctx.method === 'POST') ctx.request.body = JSON.parse((await ctx.req.toArray()).join(''));
    await next();
  });
  return app.use(new Router().all(PATH, support.koa).routes()).callback();
}

async function onNest(support, adapter) {
  class Support {
    handle(req, res) {
      return support.node(Object.assign(req, { staff: req.headers['x-staff'] }), res);
    }
  }
  All()(Support.prototype, 'handle', Object.getOwnPropertyDescriptor(Support.prototype, 'handle'));
  Req()(Support.prototype, 'handle', 0);
  Res()(Support.prototype, 'handle', 1);
  Controller(PATH)(Support);
  class App {}
  Module({ controllers: [Support] })(App);
  const app = await (await NestFactory.create(App, adapter, { logger: false })).init();
  await adapter.getInstance().ready?.();
  return app.getHttpServer();
}

/** Each puts who is signed in on its own request, as `staff`. */
const HOSTS = {
  Node: (support) =>
    createServer((req, res) => support.node(Object.assign(req, { staff: req.headers['x-staff'] }), res)),
  'Express 5 behind express.json': onExpress(express, express.json()),
  'Express 5 behind express.raw': onExpress(express, express.raw({ type: '*/*' })),
  'Express 4 behind express.urlencoded': onExpress(express4, express4.urlencoded({ extended: false })),
  Koa: (support) => onKoa(support, false),
  'Koa behind a body parser': (support) => onKoa(support, true),
  async Fastify(support) {
    const app = Fastify().addHook(
      'onRequest',
      async (req) => void Object.assign(req, { staff: req.headers['x-staff'] }),
    );
    await app.all(PATH, support.node).ready();
    return app.server;
  },
  'Nest on Express': (support) => onNest(support, new ExpressAdapter()),
  'Nest on Fastify': (support) => onNest(support, new FastifyAdapter()),
  Hono(support) {
    const app = new Hono().all(PATH, (c) => support.fetch(c.req.raw, { staff: c.req.header('x-staff') }));
    return getRequestListener(app.fetch, { overrideGlobalObjects: false });
  },
};

const make = useLimiters();

test.each(Object.keys(HOSTS))('on %s it serves staff the page, a change and a file, and no one else', async (name) => {
  const limiter = make();
  const authorize = (own, context) => (context ?? own).staff && { user: (context ?? own).staff, canChange: true };
  const server = await HOSTS[name](appOn(limiter, { authorize }).support);
  const as = (staff, method, query = '') =>
    request(server)
      [method](PATH + query)
      .set('x-staff', staff);
  const body = { id: 'the-first', change: { action: 'ban', key: 'é' } };

  await as('', 'get').expect(403);
  await as('sam', 'get', '?key=acme')
    .expect(200)
    .expect('content-type', /text\/html/)
    .expect('content-security-policy', /script-src/);
  await as('', 'post', '?api=change').send(body).expect(403);
  await as('sam', 'post', '?api=change').set('origin', 'http://other.test').send(body).expect(403);
  await as('sam', 'post', '?api=change')
    .send({ ...body, note: ' '.repeat(20_000) })
    .expect(413);
  expect(await limiter.overrides()).toEqual([]);
  const made = await as('sam', 'post', '?api=change')
    .set({ host: 'app.test', origin: 'http://app.test' })
    .send(body)
    .expect(200);
  expect([made.body.user, await limiter.overrides()]).toEqual(['sam', [{ key: 'é', limit: 0 }]]);
  await as('sam', 'get', '?api=statement&key=acme&name=tokens')
    .expect('content-disposition', 'attachment; filename="acme-tokens-statement.csv"')
    .expect(/^\ufeff?key,name/);
});
