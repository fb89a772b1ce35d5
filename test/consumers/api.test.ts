// Whatever is exported is supported for good. After a change that is meant, run `npm test -- consumers/api -u`.
import { createLimiter, TallygateError } from 'tallygate';
import { readSurface, run } from './projects';

jest.setTimeout(120_000);

let surface = [];
beforeAll(async () => {
  surface = await readSurface();
});

const namesIn = (type) =>
  surface[0].exports.find(({ name }) => name === type).members.map((member) => member.split(':')[0]);

test('the exports, their members and the error codes are as recorded', () => {
  const lines = surface.flatMap(({ name, exports }) => [
    name,
    ...exports
      .toSorted((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(({ name, isValue, members }) => [
        `  ${isValue ? '' : 'type '}${name}`,
        ...members.map((member) => `    ${member}`),
      ]),
  ]);
  expect(lines.join('\n')).toMatchSnapshot();
});

test.each(['import', 'require'])('%s gives exactly the values that the types declare', async (how) => {
  const script = `Promise.all(process.argv.slice(1).map(async (name) => Object.keys(await ${how}(name)).sort()))
    .then((names) => console.log(JSON.stringify(names)))`;
  const found = JSON.parse(await run(__dirname, 'node', '-e', script, ...surface.map(({ name }) => name)));
  expect(found).toEqual(
    surface.map(({ exports }) => exports.flatMap((each) => (each.isValue ? each.name : [])).sort()),
  );
});

test('every export has a doc comment', () => {
  const bare = surface.flatMap(({ name, exports }) =>
    exports.filter(({ comment }) => !comment).map((each) => `${each.name} of ${name}`),
  );
  expect(bare).toEqual([]);
});

test('a limiter, a counter and a decision have the fields that their types declare, and no others', async () => {
  const limiter = createLimiter();
  const limit = { name: 'a', limit: 1, window: '1h', key: 'ada', hold: '1m' };
  const decisions = [await limiter.reserve(limit), await limiter.reserve({ ...limit, cost: 2 })];
  const fields = (...objects) => [...new Set(objects.flatMap(Object.keys))].sort();

  expect(fields(limiter)).toEqual(namesIn('Limiter'));
  expect(fields(limiter.counter({ name: 'b' }))).toEqual(namesIn('Counter'));
  expect(fields(...decisions, { refund: decisions[0].refund })).toEqual(namesIn('Decision'));
  await limiter.close();
});

test('a subclass of TallygateError has only its own instances', () => {
  class OutOfStock extends TallygateError {}
  const errors = [new OutOfStock('REFUSED', 'none left'), new TallygateError('STORE_FULL', 'full'), null];
  expect(errors.map((error) => error instanceof OutOfStock)).toEqual([true, false, false]);
  expect(errors.map((error) => error instanceof TallygateError)).toEqual([true, true, false]);
});
