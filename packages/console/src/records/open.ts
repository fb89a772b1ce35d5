import { type Engine, keyHead } from '@tallygate/core';
import { MemoryRecords } from './in-memory.js';
import { RedisRecords } from './in-redis.js';
import type { Records } from './records.js';

const inMemory: WeakMap<Engine, MemoryRecords> = new WeakMap();

/** Two consoles on one limiter share these, as they would share a Redis. */
export function memoryRecordsOf(engine: Engine): MemoryRecords {
  const { stores, settings } = engine;
  const records = inMemory.get(engine) ?? new MemoryRecords(stores.bare, keyHead(settings.prefix), stores.runtime);
  inMemory.set(engine, records);
  return records;
}

export function recordsOf(engine: Engine): Records {
  const { scripts } = engine.stores.bare;
  return scripts ? new RedisRecords(scripts, keyHead(engine.settings.prefix)) : memoryRecordsOf(engine);
}
