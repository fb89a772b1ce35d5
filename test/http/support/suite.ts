import { createClock, describeStores, useLimiters } from '../../support/stores';
import { useClients } from './client';
import { FRAMEWORKS } from './frameworks';

function onEachFramework(makeLimiter, suite) {
  describe.each(Object.keys(FRAMEWORKS))('%s', (name) => {
    const { start, respond } = FRAMEWORKS[name];
    const clientOf = useClients();
    const serve = async (app) => clientOf(await start(app));
    /** An app with one route, `POST /`, whose quota has a limiter with a clock of its own. */
    async function serveQuota(quota, handler = undefined) {
      const { limiter, clock } = makeLimiter();
      const client = await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota, handler } } });
      return { client, limiter, clock };
    }
    suite({ name, serve, serveQuota, makeLimiter, respond });
  });
}

/** Runs `suite` on each framework, in memory. */
export function describeFrameworks(title, suite) {
  describe(title, () => {
    const make = useLimiters();
    onEachFramework((options = {}) => {
      const clock = createClock();
      return { clock, limiter: make({ clock, ...options }) };
    }, suite);
  });
}

/** Runs `suite` on each framework and each store. */
export function describeFrameworksAndStores(title, suite) {
  describeStores(title, (makeLimiter) => onEachFramework(makeLimiter, suite));
}
