import {
  Events,
  keyHead,
  type OpenStore,
  parseOptions,
  type RedisClient,
  type Runtime,
  type Settings,
} from '@tallygate/core';
import { adapterFor } from './clients/adapters.js';
import { parseUrl } from './clients/url.js';
import { UrlClient } from './clients/url-client.js';
import type { Context } from './context.js';
import { RedisStore } from './store.js';
import { findKind, type TopologyKind } from './topology/survey.js';
import { Encoder } from './wire/encode.js';

function receiptNames(runtime: Runtime): () => string {
  const storeId = runtime.randomBytes(9).toString('base64url');
  let count = 0;
  return () => storeId + (count++).toString(36);
}

function contextFor(redis: unknown, { prefix, partitions, timeoutMs, runtime }: Settings, events: Events): Context {
  const client = typeof redis === 'string' ? new UrlClient(parseUrl(redis), runtime) : adapterFor(redis);
  return {
    client,
    url: typeof redis === 'string' ? redis : undefined,
    runtime,
    events,
    head: keyHead(prefix),
    partitions,
    timeoutMs,
    encoder: new Encoder(),
    nameReceipt: receiptNames(runtime),
  };
}

/** `redis` is the option as the user gave it: a URL or a client. */
export function openRedis(redis: unknown): OpenStore {
  return (settings, events) => new RedisStore(contextFor(redis, settings, events));
}

/** The store of the command, which may run before the app has chosen its `partitions`. */
export function openAsGuest(client: RedisClient): OpenStore {
  return (settings, events) => new RedisStore({ ...contextFor(client, settings, events), isGuest: true });
}

/** What a limiter on this client would find the server to be. It waits for as long as the client does. */
export function topologyOf(client: RedisClient, prefix: string): Promise<TopologyKind> {
  return findKind(contextFor(client, parseOptions({ prefix }), new Events()), false);
}
