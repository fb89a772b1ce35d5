import { useRedis } from '../support/stores';
import { serveWithConfig } from './config-suite';
import { deskFor } from './run';

const redis = useRedis();

test(
  'with a config, a customer is inspected, topped up, billed and reset, and all of it is logged',
  () => serveWithConfig(deskFor(redis.server.url, 'tg')),
  90_000,
);
