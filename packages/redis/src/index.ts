export { type ConnectionOptions, nodeSocket, PLAIN_HANDSHAKE, parseUrl } from './clients/url.js';
export { isCrossSlot, unavailable, withoutCredentials } from './failures.js';
export { openAsGuest, openRedis, topologyOf } from './open.js';
export { isScriptMissing } from './script.js';
export { Partitions } from './topology/partitions.js';
export { scatteredKeys, type TopologyKind } from './topology/survey.js';
export { paidOf } from './wire/notes.js';
