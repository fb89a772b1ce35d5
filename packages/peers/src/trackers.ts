/**
 * The throttler hashes its tracker, which is the address or the user, into the key, and gives a storage only that. A
 * ban is of the tracker, so the guard is made to say which one each key was made of. It acts as before in all else.
 */
import { type ThrottlerGenerateKeyFunction, ThrottlerGuard, type ThrottlerRequest } from '@nestjs/throttler';

/** The protected members of `ThrottlerGuard` that make a key. */
interface Guard {
  readonly storageService: object;
  generateKey: ThrottlerGenerateKeyFunction;
  handleRequest(request: ThrottlerRequest): Promise<boolean>;
}

/** The last key that was made for each storage. The guard hands it over before it makes another. */
const latest: WeakMap<object, { key?: string; tracker?: string }> = new WeakMap();
let isListening: boolean = false;

function noting({ storageService }: Guard, generateKey: ThrottlerGenerateKeyFunction): ThrottlerGenerateKeyFunction {
  const made = latest.get(storageService);
  if (!made) return generateKey;
  return (context, tracker, name) => {
    made.key = generateKey(context, tracker, name);
    made.tracker = tracker;
    return made.key;
  };
}

/** An app may have a `generateKey` of its own, or a guard with its own `handleRequest`, so both are listened to. */
function listen(): void {
  const guard = ThrottlerGuard.prototype as unknown as Guard;
  const { generateKey, handleRequest } = guard;
  guard.generateKey = function (...parts) {
    return noting(this, generateKey.bind(this))(...parts);
  };
  guard.handleRequest = function (request) {
    return handleRequest.call(this, { ...request, generateKey: noting(this, request.generateKey) });
  };
  isListening = true;
}

/** Returns a function that gives the tracker of the key that `storage` has just been given, or else that key. */
export function trackersFor(storage: object): (key: string) => string {
  const made: { key?: string; tracker?: string } = {};
  latest.set(storage, made);
  if (!isListening) listen();
  return (key) => (made.key === key ? (made.tracker ?? key) : key);
}
