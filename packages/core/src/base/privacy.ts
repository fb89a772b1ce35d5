/**
 * What may stand in a message. Messages end up in logs and in some frameworks' error responses, and a key may be an
 * API token. Every error and warning passes through `redact`, so text that is quoted from elsewhere needs no care.
 */

/** So short a key is no secret, and a part of it would find nothing. */
const LONGEST_WHOLE: number = 6;
const MOST_SHOWN: number = 12;

/** A third of the text at most, from its two ends. With the `*` between them, it is a pattern for `SCAN`. */
export function abbreviate(text: string): string {
  if (text.length <= LONGEST_WHOLE) return text;
  const shown = Math.min(Math.ceil(text.length / 3), MOST_SHOWN);
  return `${text.slice(0, Math.floor(shown / 2))}*${text.slice(-Math.ceil(shown / 2))}`;
}

/** For an argument that is a key, or may be one that was put in the wrong place. */
export function discreet(value: unknown): unknown {
  const isKey = typeof value === 'string' || Number.isFinite(value);
  return isKey && String(value).length > LONGEST_WHOLE ? abbreviate(withoutPasswords(String(value))) : value;
}

/** `[user:password@]` is how a message gives the form of a URL. */
const URL_CREDENTIALS: RegExp = /(?<=:\/\/)(?!\[user:)\S{0,1000}@/g;
const PASSWORD_PARAMETER: RegExp = /(?<=[?&]password=)[^\s&"]+/gi;
const RESERVATION_ID: RegExp = /\b[rm]\d\.[\w-]{20}[\w.-]*/g;
/** The part of a stored key between its format number and its path, which may have been cut short. */
const OWNER: RegExp = /(?<=:\d:)\{[^:\s"']*/g;

function withoutPasswords(text: string): string {
  return text.replace(URL_CREDENTIALS, '').replace(PASSWORD_PARAMETER, '*');
}

/** An escaped key has no `*`, so one that has was abbreviated in a message that this one quotes. */
function redactOwner(owner: string): string {
  return owner.replace(/[^{}/]+/g, (part) => (part.includes('*') ? part : abbreviate(part)));
}

/** Takes the credentials out of URLs, and abbreviates reservation ids and the owners of stored keys. */
export function redact(message: string): string {
  return withoutPasswords(message).replace(RESERVATION_ID, abbreviate).replace(OWNER, redactOwner);
}
