import { invalid, messageOf, quote, TallygateError, wholeNumber } from '@tallygate/core';
import { isBadInput } from '../desk/audit.js';
import { apply, preview } from '../desk/changes.js';
import { csvLine } from '../desk/csv.js';
import { customer } from '../desk/customer.js';
import type { Desk } from '../desk/desk.js';
import { LINE_COLUMNS, PERIOD_COLUMNS, statement } from '../desk/history.js';
import { parseWho } from '../desk/keys.js';
import { health, overview } from '../desk/overview.js';
import { amount } from '../desk/text.js';
import type { Change, Match, Matches, Session } from '../desk/views.js';
import { memoryRecordsOf } from '../records/open.js';
import { isForeign, readJson } from './door.js';
import { type Answer, answer, type Handler, type Incoming, json, Rejection } from './exchange.js';
import { appPage, forbiddenPage } from './page.js';
import { readingsOf, type Search, searchApp } from './search.js';

type Access = Pick<Session, 'user' | 'canChange'>;
type Route = (incoming: Incoming, access: Access) => Promise<Answer>;

const MAX_USER: number = 200;
const MAX_ROWS: number = 100_000;
const LOG_PAGE: number = 50;
const FOREIGN: string = 'the request comes from another origin: behind a proxy, use HTTPS or pass on the Host header';

function parseAccess(given: unknown): Access {
  const { user, canChange } = Object(given);
  // `{ user: isStaff && email }` must not let in a user named "false".
  if (user && ['string', 'number', 'bigint'].includes(typeof user) && String(user).trim() !== '') {
    return { user: String(user).slice(0, MAX_USER), canChange: canChange === true };
  }
  const { message } = invalid('the result of authorize', given, 'names no user: return { user, canChange }, or false');
  throw new Rejection(500, 'INVALID_OPTION', message);
}

function statusOf(error: TallygateError): number {
  const { code } = error;
  if (isBadInput(error)) return 400;
  if (code === 'IDEMPOTENCY_MISMATCH') return 409;
  return /^STORE_|^LIMITER_CLOSED/.test(code) ? 503 : 500;
}

async function statementFile(desk: Desk, query: URLSearchParams): Promise<Answer> {
  const [who, declared] = [parseWho(query.get('key')), desk.catalog.one(query.get('name'))];
  const [from, to] = ['from', 'to'].map((name) => query.get(name) ?? undefined);
  const journal = query.has('journal');
  const columns = journal ? LINE_COLUMNS : PERIOD_COLUMNS;
  const lines = [columns.join(',')];
  for await (const row of statement(desk, declared, who, { journal, from, to })) {
    if (lines.push(csvLine(columns, row)) <= MAX_ROWS + 1) continue;
    throw new Rejection(400, 'INVALID_OPTION', `that is over ${amount(MAX_ROWS)} lines: use tallygate export`);
  }
  const file = [who.text, declared.name, journal ? 'journal' : 'statement'].map((part) =>
    part.replace(/[^\w@.-]+/g, '_').slice(0, 60),
  );
  // The mark has a spreadsheet read it as UTF-8.
  return answer(200, 'text/csv', `\ufeff${lines.join('\r\n')}\r\n`, {
    'content-disposition': `attachment; filename="${file.join('-')}.csv"`,
  });
}

export function handlerFor(
  desk: Desk,
  authorize: (...host: unknown[]) => unknown,
  search: Search | undefined,
): Handler {
  const { engine, catalog } = desk;
  const insights = engine.stores.turnOnInsights(memoryRecordsOf(engine));
  const warn = (error: unknown): void =>
    engine.events.warnOnce({
      code: 'CALLBACK_FAILED',
      message: `a request to the console threw ${quote(messageOf(error))}`,
    });
  /** A key can be looked up without the app's help. */
  const matchesOf = (text: string): Promise<Match[] | undefined> =>
    searchApp(search, text).catch((error) => void warn(error));

  const routes: Readonly<Record<string, Route>> = {
    'GET session': async (_, access) =>
      json({
        ...access,
        isRemote: engine.stores.isRemote,
        declared: catalog.all.map(({ view }) => view),
      } satisfies Session),
    async 'GET overview'() {
      await insights.publish();
      return json(await overview(desk));
    },
    'GET health': async () => json(await health(desk)),
    async 'GET search'({ query }) {
      const text = (query.get('text') ?? '').trim();
      const readings = readingsOf(text);
      const found = await matchesOf(text);
      const others = readings.filter(({ key }) => !found?.some((each) => each.key === key));
      return json({ found: found ?? [], readings: others, hasFailed: !found } satisfies Matches);
    },
    async 'GET customer'({ query }) {
      const who = parseWho(query.get('key'));
      const wanted = query.has('name') ? catalog.named(query.get('name')) : undefined;
      const [found, matches] = await Promise.all([customer(desk, who, wanted), matchesOf(who.text)]);
      const match = matches?.find(({ key }) => key === who.text);
      const address = readingsOf(who.text).find(({ key }) => key !== who.text)?.key;
      return json({ ...found, isKnown: found.isKnown || match !== undefined, label: match?.label, address });
    },
    async 'GET log'({ query }) {
      const before = query.has('before') ? wholeNumber('before', query.get('before'), 1, 1e15) : undefined;
      return json(
        await desk.audit.list(query.has('key') ? parseWho(query.get('key')).id : undefined, LOG_PAGE, before),
      );
    },
    'GET statement': ({ query }) => statementFile(desk, query),
    'POST preview': async (incoming) => json(await preview(desk, (await readJson(incoming)).change as Change)),
    async 'POST change'(incoming, { user }) {
      const { change, id, note } = await readJson(incoming);
      return json(await apply(desk, change as Change, { id: id as string, note, user, via: 'console' }));
    },
  };

  async function route(incoming: Incoming): Promise<Answer> {
    const [method, api] = [incoming.method === 'HEAD' ? 'GET' : incoming.method, incoming.query.get('api')];
    const isPage = method === 'GET' && api === null;
    const given = await authorize(...incoming.host);
    if (!given && isPage) return forbiddenPage();
    if (!given) throw new Rejection(403, 'FORBIDDEN', 'you have no access to this console: sign in again');
    const access = parseAccess(given);
    if (isForeign(incoming)) throw new Rejection(403, 'FORBIDDEN', FOREIGN);
    if (isPage) return appPage();
    const found = routes[`${method} ${api}`];
    if (!found) throw new Rejection(404, 'NOT_FOUND', 'the console has no such call');
    if (method !== 'GET' && !access.canChange) throw new Rejection(403, 'READ_ONLY', 'you may only read');
    return found(incoming, access);
  }

  return (incoming) =>
    route(incoming).catch((error: unknown) => {
      if (error instanceof Rejection || error instanceof TallygateError) {
        const { code, message } = error;
        return json({ error: { code, message } }, error instanceof Rejection ? error.status : statusOf(error));
      }
      warn(error);
      return json({ error: { code: 'CALLBACK_FAILED', message: 'the app failed to answer: see its warnings' } }, 500);
    });
}
