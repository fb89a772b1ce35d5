import { Script } from '../script.js';
import type { Reply } from '../wire/decode.js';
import { BATCH_SCRIPT } from '../wire/script.generated.js';

export const BATCH: Script = new Script(BATCH_SCRIPT);

/** A user's client may turn numbers into text or Buffers. A reply that is no list is that of a script that died halfway. */
export function parseReply(reply: unknown): Reply | undefined {
  if (!Array.isArray(reply) || reply.length === 0) return undefined;
  if (typeof reply[0] === 'number') return reply as Reply;
  return reply.map(String).map((text) => (text.startsWith('[') ? text : Number(text))) as Reply;
}
