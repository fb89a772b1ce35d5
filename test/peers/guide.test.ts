// docs/migrating.md, run against the real peers. One file loads the frameworks once for all of them.
import { useClients } from '../http/support/client';
import { bottleneckMappings } from './guide/bottleneck';
import { expressMappings } from './guide/express';
import { fastifyMappings } from './guide/fastify';
import { flexibleMappings } from './guide/flexible';
import { koaMappings } from './guide/koa';
import { useGuideRig } from './guide/mappings';
import { throttlerMappings } from './guide/throttler';

const rig = useGuideRig();
const clientOf = useClients();

describe('from express-rate-limit', () => expressMappings(rig, clientOf));
describe('from @nestjs/throttler', () => throttlerMappings(rig, clientOf));
describe('from @fastify/rate-limit', () => fastifyMappings(rig));
describe('from koa-ratelimit', () => koaMappings(rig, clientOf));
describe('from rate-limiter-flexible', () => flexibleMappings(rig));
describe('from Bottleneck', () => bottleneckMappings(rig));
