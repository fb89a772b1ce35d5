/** Stops a call between its steps across slots. */
import { Batcher } from '../../packages/redis/src/batching/batcher';
import { Finisher, isEnding } from '../../packages/redis/src/endings/finisher';

/** Runs `work`, whose every job goes to `intercept`, with a function that sends it. Calls of this may nest. */
export async function intercepting(intercept, work) {
  const submit = Batcher.prototype.submit;
  Batcher.prototype.submit = function (job, ...rest) {
    return intercept(job, () => submit.call(this, job, ...rest));
  };
  try {
    return await work();
  } finally {
    Batcher.prototype.submit = submit;
  }
}

/**
 * Runs `work` as a process that dies just before it sends the first job that `isFatal`: it sends nothing from then on.
 * Says whether it died, once Redis has answered what it did send.
 */
export async function diesAt(isFatal, work) {
  const sent = [];
  let dead = false;
  const intercept = (job, send) => {
    dead ||= isFatal(job);
    return dead ? Promise.reject(new Error('dead')) : sent[sent.push(send()) - 1];
  };
  await intercepting(intercept, async () => {
    await work().catch(() => undefined);
    await Promise.allSettled(sent);
    await new Promise(setImmediate);
  });
  return dead;
}

/** Runs `work`, and `meanwhile` to its end just before the first job that `isNext` is sent. */
export function pausingAt(isNext, meanwhile, work) {
  let paused = false;
  return intercepting((job, send) => {
    if (paused || !isNext(job)) return send();
    paused = true;
    return meanwhile().then(send);
  }, work);
}

/** Runs `work`, and keeps back its first job that `isSlow`. Returns the result, and a function that sends that job. */
export async function delaying(isSlow, work) {
  let deliver = null;
  const result = await intercepting((job, send) => {
    if (deliver || !isSlow(job)) return send();
    return new Promise((resolve) => {
      deliver = () => send().then(resolve);
    });
  }, work);
  return [result, deliver];
}

/** Is true of the job that is sent `nth`. */
export function nthJob(nth) {
  let sent = 0;
  return () => ++sent === nth;
}

export const inPhase = (wanted) => (job) => job.step?.phase === wanted;

/** Until `restore`, an ending that fails is not tried again by the limiter itself. `verbs` says which would have been. */
export function holdRepeats() {
  const { finish } = Finisher.prototype;
  const verbs = [];
  const spy = jest.spyOn(Finisher.prototype, 'finish').mockImplementation(async function (job, ...rest) {
    return isEnding(job) ? verbs.push(job.verb) : finish.call(this, job, ...rest);
  });
  return { verbs, restore: () => spy.mockRestore() };
}
