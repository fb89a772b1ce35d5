export { type ConnectionOptions, PLAIN_HANDSHAKE, parseUrl } from './clients/url.js';
export { isCrossSlot, unavailable, withoutCredentials } from './failures.js';
export { openRedis, overridesOn, topologyOf } from './open.js';
export { isScriptMissing } from './script.js';
export { Partitions } from './topology/partitions.js';
export type { TopologyKind } from './topology/survey.js';
