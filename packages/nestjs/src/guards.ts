/**
 * What limits do around the app's guards. No interceptor runs for a call that a guard turns away, and an exception
 * filter cannot hand it on to the app's own. So the one method by which Nest runs a handler's guards is wrapped.
 */
import { type CanActivate, type ExecutionContext, ForbiddenException } from '@nestjs/common';
import { GuardsConsumer } from '@nestjs/core/guards/guards-consumer.js';
import { statusOfThrown } from '@tallygate/http';
import { chargeRequest, countRequest, moduleApplies, quotaApplies } from './charge.js';
import { chargeResolver, countResolver, isResolver } from './graphql.js';
import { type AppLimit, isEventStream, type NestLimit, placementsOf, QUOTAS } from './metadata.js';

/** Stands among the guards of each handler that may have limits, and turns no one away. */
export class Marker implements CanActivate {
  /** The limit of the module that put it there, if one did. */
  readonly module: AppLimit | undefined;

  constructor(module?: AppLimit) {
    this.module = module;
    wrapGuards();
  }

  canActivate(): boolean {
    return true;
  }
}

/** In the order in which they decide. */
function limitsOn(markers: readonly Marker[], context: ExecutionContext): NestLimit[] {
  const modules = markers.flatMap(({ module }) => module ?? []);
  const quotas = [context.getClass(), context.getHandler()].flatMap((target) => placementsOf(QUOTAS, target));
  return [
    ...modules.filter((limit) => moduleApplies(limit, context)),
    ...quotas.filter((quota) => quotaApplies(quota, context)),
  ];
}

/** Throws if one of `limits` refuses, so that the refusal takes the place of the guard's answer. */
async function countTurnedAway(
  limits: readonly NestLimit[],
  context: ExecutionContext,
  answer: unknown,
): Promise<void> {
  const [request, response] = context.getArgs();
  for (const { guard } of limits) {
    if (isResolver(context)) await countResolver(guard, context, statusOfThrown(answer));
    else await countRequest(guard, request, response);
  }
}

async function aroundGuards(
  limits: readonly NestLimit[],
  context: ExecutionContext,
  runGuards: () => Promise<boolean>,
): Promise<boolean> {
  const later: NestLimit[] = [];
  for (const limit of limits) {
    if (limit.beforeGuards) await (isResolver(context) ? chargeResolver : chargeRequest)(limit.guard, context);
    else later.push(limit);
  }
  const passed = await runGuards().catch(async (error: unknown) => {
    await countTurnedAway(later, context, error);
    throw error;
  });
  if (!passed) await countTurnedAway(later, context, new ForbiddenException());
  // Nest opens an event stream without waiting for its interceptors, after which there can be no 429.
  else if (isEventStream(context.getHandler())) for (const { guard } of later) await chargeRequest(guard, context);
  return passed;
}

/** Registered, so the ESM and CommonJS copies wrap it once between them, and know each other's markers. */
const BRAND: unique symbol = Symbol.for('tallygate.nest-guards');
Object.defineProperty(Marker.prototype, BRAND, { value: true });

function wrapGuards(): void {
  const { prototype } = GuardsConsumer;
  if (BRAND in Object(prototype)) return;
  Object.defineProperty(prototype, BRAND, { value: true });
  const { tryActivate } = prototype;
  prototype.tryActivate = function (guards, args, instance, handler, type): Promise<boolean> {
    const runGuards = (): Promise<boolean> => tryActivate.call(this, guards, args, instance, handler, type);
    const markers = (guards ?? []).filter((guard): guard is Marker => BRAND in guard);
    if (markers.length === 0) return runGuards();
    const context = this.createContext(args, instance, handler);
    context.setType(type as string);
    return aroundGuards(limitsOn(markers, context), context, runGuards);
  };
}
