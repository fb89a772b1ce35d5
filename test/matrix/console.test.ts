// The console in Debian's Chromium. With CONSOLE_SHOTS=<folder>, each test leaves a screenshot there.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import cors from 'cors';
import express from 'express';
import { type Browser, chromium } from 'playwright-core';
import { ipKey } from 'tallygate';
import { appOn, login } from '../console/support';
import { listen } from '../http/support/client';
import { createClock, inTurn, useLimiters, useRedis } from '../support/stores';

jest.setTimeout(60_000);

const redis = useRedis();
const make = useLimiters(() => ({ redis: redis.server.url }));
let browser: Browser;
let finish = [];

beforeAll(async () => {
  const executablePath = execFileSync(process.execPath, [join(__dirname, '../../scripts/tools.js'), 'chromium'], {
    encoding: 'utf8',
  }).trim();
  browser = await chromium.launch({ executablePath });
}, 600_000);
afterAll(() => browser?.close());
afterEach(async () => {
  const steps = finish;
  finish = [];
  for (const step of steps) await step();
});

async function serve(app) {
  const server = await listen(app);
  finish.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Every test also checks that the page threw nothing, broke no policy and asked nothing of another origin. */
async function setUp({ view = {}, limiter: more = {}, ...options } = {}) {
  const limiter = make({ clock: createClock(), ...more }).on('warning', () => undefined);
  const app = appOn(limiter, options);
  const url = `${await serve(
    express()
      .use(cors({ origin: true, credentials: true }))
      .use('/admin/limits', app.support.node),
  )}/admin/limits`;
  const page = await browser.newPage({ timezoneId: 'UTC', ...view });
  const faults = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.setDefaultTimeout(15_000);
  const name = expect.getState().currentTestName.replace(/\W+/g, '-').slice(0, 40);
  finish.push(async () => {
    if (process.env.CONSOLE_SHOTS) await page.screenshot({ path: join(process.env.CONSOLE_SHOTS, `${name}.png`) });
    await page.close();
    expect(faults).toEqual([]);
  });
  return {
    ...app,
    limiter,
    page,
    url,
    open: (query = {}) => page.goto(`${url}?${new URLSearchParams(query)}`),
    region: (label) => page.getByRole('region', { name: label, exact: true }),
    button: (label, within = page) => within.getByRole('button', { name: label, exact: true }),
    dialog: page.getByRole('dialog'),
  };
}

const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, ' ').trim();

/** The call that `act` leads to, which waits until the test lets it go on. */
async function hold(page, api, act) {
  let arrive: (route) => void;
  const held = new Promise((resolve) => (arrive = resolve));
  await page.route(new RegExp(`api=${api}`), arrive, { times: 1 });
  await act();
  return held;
}

test('by keyboard alone, a refused customer is found, understood and given more', async () => {
  const { limiter, tokens, page, open, region, dialog, get } = await setUp();
  await limiter.consume({ ...tokens, key: 'acme', cost: 1200 });
  await open();
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type('ltd');
  await page.getByRole('option', { name: 'Acme Ltd acme' }).waitFor();
  await page.keyboard.press('Enter');
  expect(await textOf(region('Verdict'))).toBe(
    'Refused by tokens They have used all 1,200. They can go on in 20 days, on 14 Jan 2027, 23:00 UTC. Give them more',
  );
  expect([await page.title(), new URL(page.url()).search]).toEqual(['Acme Ltd · Tallygate', '?key=acme']);
  for (let tabs = 0; (await page.evaluate('document.activeElement.textContent')) !== 'Give them more'; tabs++) {
    expect(tabs).toBeLessThan(4);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
  await dialog.waitFor();
  await page.keyboard.type('5,000');
  expect(await textOf(dialog.getByRole('row', { name: /^Limit/ }))).toBe('Limit 1,200 6,200');
  await page.keyboard.press('Tab');
  await page.keyboard.type('ticket 812');
  await page.keyboard.press('Enter');
  await region('Verdict').getByText('No limit is refusing them').waitFor();
  await region('Changes').getByText('ticket 812').waitFor();
  expect((await get('log')).entries).toMatchObject([{ after: { Granted: 5000 }, user: 'sam@example.com' }]);
  await page.goBack();
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
});

test.each([
  ['5', '1,205'],
  ['5,', 'is not valid'],
])('what was shown for an amount of %p goes with the next keystroke', async (typed, shown) => {
  const { limiter, tokens, page, open, button, dialog } = await setUp();
  await limiter.consume({ ...tokens, key: 'acme', cost: 1200 });
  await open({ key: 'acme' });
  await button('Give them more').click();
  await dialog.getByLabel('Amount').fill(typed);
  await dialog.getByText(shown).first().waitFor();
  const route = await hold(page, 'preview', () => dialog.getByLabel('Amount').fill('5,000'));
  expect(await textOf(dialog.locator('.outlook'))).toBe('Reading the figures…');
  expect(await button('Grant', dialog).isDisabled()).toBe(true);
  await route.continue();
  expect(await textOf(dialog.getByRole('row', { name: /^Limit/ }))).toBe('Limit 1,200 6,200');
});

test('the matches of earlier text are not offered', async () => {
  const { page, open } = await setUp();
  await open();
  await page.getByRole('combobox').fill('a');
  await page.getByRole('option', { name: 'Acme Ltd acme' }).waitFor();
  const route = await hold(page, 'search', () => page.getByRole('combobox').fill('ann'));
  expect(await page.getByRole('option').count()).toBe(0);
  await route.continue();
  expect(await textOf(page.getByRole('option'))).toBe('Open the key ann');
});

test('a search that failed is made again when its text comes back', async () => {
  const { page, open } = await setUp();
  await open();
  await page.route(/api=search/, (route) => route.abort(), { times: 1 });
  await page.getByRole('combobox').fill('ltd');
  await page.getByText('own search did not answer').waitFor();
  await page.keyboard.press('Escape');
  await page.keyboard.insertText('ltd');
  await page.keyboard.press('Enter');
  await page.waitForURL(/key=/);
  expect(new URL(page.url()).search).toBe('?key=acme');
});

test('the overview draws the hour and leads to who is refused, who is banned and then unbanned by an undo', async () => {
  const { limiter, page, open, region, button, dialog } = await setUp();
  const key = ipKey('203.0.113.7');
  await inTurn(9, () => limiter.consume({ ...login, key }));
  await open();
  expect(await textOf(region('login').locator('figcaption'))).toBe('Allowed 2 Refused 7 Last hour');
  await page.waitForFunction(`(({ width, height }, context) => context.getImageData(0, 0, width, height).data.join().includes('236,85,104,255'))
    (document.querySelector('canvas'), document.querySelector('canvas').getContext('2d'))`);
  expect(await textOf(region('api'))).toBe('api 3 to 600 a minute, by plan No calls in the last hour.');
  await page.getByText('Healthy').waitFor();
  await region('login').getByRole('list', { name: 'Refused most' }).getByRole('link').click();
  await region('Verdict').getByText('locked out').waitFor();
  await button('Ban').click();
  await button('Ban', dialog).click();
  await region('Verdict').getByText('They are banned from every limit.').waitFor();
  expect(await textOf(region('Verdict'))).toContain('Waiting will not end it.');
  expect(await limiter.overrides()).toEqual([{ key, limit: 0 }]);
  await button('Undo', page.getByRole('status')).click();
  await button('Undo', dialog).click();
  await region('Changes').getByText('undone').waitFor();
  await button('Unblock').click();
  await button('Unblock', dialog).click();
  await button('Give them more').waitFor();
  expect(await limiter.overrides()).toEqual([]);
});

test('a change whose answer was lost is tried again with a double click, and is made once', async () => {
  const { limiter, tokens, page, open, button, dialog, region } = await setUp();
  await open({ key: 'ann' });
  await button('Add credit').click();
  await dialog.getByLabel('Amount').fill('ten');
  await dialog.getByText('Amount "ten" is not valid').waitFor();
  expect(await button('Add credit', dialog).isDisabled()).toBe(true);
  await dialog.getByLabel('Amount').fill('10');
  await page.route(/api=change/, async (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button('Add credit', dialog).click();
  await dialog.getByText('It may have been made').waitFor();
  await button('Add credit', dialog).dblclick();
  await region('tokens')
    .getByRole('button', { name: /^Revoke/ })
    .waitFor();
  expect(await limiter.credits({ ...tokens, key: 'ann' }).list()).toMatchObject([{ amount: 10 }]);
});

test('stock is looked up, the hold of a cart is cancelled, and the shelf is set', async () => {
  const { limiter, stock, page, open, button, dialog, region } = await setUp();
  await stock.set('sku-1', 5);
  await limiter.reserve({ counter: stock, key: 'sku-1', cost: 5 }, { label: 'cart-81' });
  await open({ view: 'stock' });
  await page.getByLabel('Key of stock').fill(' sku-1 ');
  await page.keyboard.press('Enter');
  await button('Cancel the hold for cart-81').click();
  expect(await textOf(dialog.getByRole('row', { name: /^Free/ }))).toBe('Free 0 5');
  await button('Cancel the hold', dialog).click();
  await button('Set value').click();
  await dialog.getByLabel('In all').fill('40');
  await button('Set', dialog).click();
  await region('stock')
    .getByRole('row', { name: /set \+35/ })
    .waitFor();
  expect(await stock.read(['sku-1'])).toEqual([{ value: 40, held: 0, exists: true }]);
});

test('a customer whose balance is empty is not said to be fine', async () => {
  const { stock, open, region } = await setUp();
  await stock.set('acme', 0);
  await open({ key: 'acme' });
  expect(await textOf(region('Verdict'))).toContain('Their stock is empty, so any call that draws on it is refused.');
});

test('keys, labels and notes stay text, on the page and in the file', async () => {
  const markup = '<img src=x onerror="document.title=1">';
  const { limiter, tokens, page, open, change, region } = await setUp({
    search: () => [{ key: markup, label: markup }],
  });
  await limiter.consume({ ...login, key: markup });
  await change({ action: 'ban', key: markup }, { note: markup });
  for (const query of [{}, { view: 'changes' }, { key: markup }]) {
    await open(query);
    await page.getByText(markup).first().waitFor();
    expect(await page.locator('img').count()).toBe(0);
  }
  await limiter.consume({ ...tokens, key: 'ann' }, { label: '=1+1' });
  await open({ key: 'ann' });
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    region('tokens').getByText('Journal as CSV').click(),
  ]);
  expect(download.suggestedFilename()).toBe('ann-tokens-journal.csv');
  expect(readFileSync(await download.path(), 'utf8')).toContain(",consume,1,'=1+1,");
});

test("another origin's page can neither change, read nor frame it, though the app allows CORS", async () => {
  const { limiter, url } = await setUp();
  const other = await browser.newPage();
  finish.push(() => other.close());
  await other.goto(await serve(express().use((_req, res) => res.send(`<iframe src="${url}"></iframe>`))));
  const change = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id: 'from-afar', change: { action: 'ban', key: 'ann' } }),
  };
  const statusOf = (api, init) =>
    other.evaluate(`fetch('${url}?api=${api}', ${JSON.stringify(init)}).then(({ status }) => status)`);
  expect([await statusOf('change', change), await statusOf('log', {})]).toEqual([403, 403]);
  expect([await limiter.overrides(), await other.frames()[1].locator('#app').count()]).toEqual([[], 0]);
});

test('it shows that it is loading, that a key or page is not found, and that the log is empty', async () => {
  const { page, open } = await setUp();
  const route = await hold(page, 'customer', () => open({ key: 'nobody' }));
  await page.getByRole('status', { name: 'Loading' }).waitFor();
  await route.continue();
  await page.getByText('Nothing is known of this key').waitFor();
  for (const [query, text] of [
    [{ view: 'nope' }, 'There is no such page'],
    [{ key: 'ann', name: 'nope' }, 'Name "nope" is not declared'],
    [{ view: 'changes' }, 'No changes yet'],
  ]) {
    await open(query);
    expect(await textOf(page.getByRole('main').getByText(text))).toContain(text);
  }
});

test('it says when Redis is down, and recovers with it', async () => {
  const { page, open, button, region } = await setUp({ limiter: { timeout: '500ms' } });
  redis.server.signal('SIGSTOP');
  finish.unshift(() => redis.server.signal('SIGCONT'));
  await open();
  await page.getByText('Down', { exact: true }).waitFor();
  expect(await textOf(page.getByRole('alert'))).toContain('Redis is not answering');
  redis.server.signal('SIGCONT');
  await button('Try again').click();
  await region('api').waitFor();
  expect(await page.getByRole('alert').count()).toBe(0);
});

test('whoever may only read is offered no change, and is told when they are signed out', async () => {
  let access = { user: 'pat' };
  const { page, open, region } = await setUp({ authorize: () => access });
  await open({ key: 'acme' });
  await region('tokens').waitFor();
  expect(await page.getByRole('button').allInnerTexts()).toEqual(['Copy link']);
  access = undefined;
  await page.getByRole('link', { name: 'Overview' }).click();
  expect(await textOf(page.getByRole('alert'))).toContain('You are signed out');
});

test('on a dark phone it is dark, and no page is wider than the screen', async () => {
  const view = { viewport: { width: 360, height: 740 }, colorScheme: 'dark' };
  const { limiter, tokens, page, open, change } = await setUp({ view });
  const long = 'k'.repeat(120);
  await limiter.consume({ ...login, key: long });
  await limiter.consume({ ...tokens, key: 'acme', cost: 1100 });
  await limiter.reserve({ ...tokens, key: 'acme' }, { label: long });
  await change({ action: 'ban', key: long }, { note: long });
  await change({ action: 'add-credit', key: 'acme', name: 'tokens', amount: 1e12 });
  for (const query of [{}, { view: 'stock' }, { view: 'changes' }, { key: long }, { key: 'acme' }]) {
    await open(query);
    await page.locator('section.card, ol.card').first().waitFor();
    expect([query, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([query, 360]);
  }
  expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(14, 16, 21)');
});
