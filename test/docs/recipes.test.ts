import { ROOT, run } from '../consumers/projects';
import { useApps } from '../examples/apps';
import { blocksOf, pagesIn, read } from './markdown';

const start = useApps();
const sections = pagesIn('docs').flatMap((page) => read(page).split(/^## /m));
const sectionOf = (name) => sections.find((each) => new RegExp(`From\\s\\[examples/${name}\\.ts]`).test(each));

test.each(['saas-api', 'flash-sale', 'login-guard', 'vendor', 'bullmq'])(
  'the %s recipe quotes its example word for word',
  (name) => {
    const quotes = blocksOf(sectionOf(name), 'ts');
    expect(quotes).not.toEqual([]);
    for (const quote of quotes) expect(read(`examples/${name}.ts`)).toContain(quote);
  },
);

describe.each([
  ['saas-api', /^\{"text":"one two three","tokens":3\}\{.*"replayed":false\}\{.*"limit":6000,"used":3,/],
  ['flash-sale', /^\{"bought":2\}\{"stock":98\}$/],
  ['login-guard', /^(\{"error":"Wrong email or password."\}){5}\{[^}]*"status":429[^}]*\}$/],
])('the %s recipe', (name, output) => {
  const section = sectionOf(name);

  test('has curl lines that do what it says', async () => {
    const { port } = await start(`${name}.js`);
    const lines = blocksOf(section, 'sh').join('').replaceAll(':3000/', `:${port}/`);
    expect(await run(ROOT, 'env', 'no_proxy=127.0.0.1', 'sh', '-c', lines)).toMatch(output);
  });
});
