import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { copySource, ROOT, run, useFolders } from '../consumers/projects';
import { anchorsOf, linksOf, pagesIn, read } from './markdown';

const folder = useFolders();
const inCheckout = (path) => existsSync(join(ROOT, path));

function brokenLinks(page, text, exists = inCheckout) {
  return linksOf(text).filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !exists(target) || (anchor && !anchorsOf(read(target)).includes(anchor));
  });
}

test.each([...pagesIn('.'), ...pagesIn('docs')])('every link and anchor in %s resolves', (page) => {
  expect(brokenLinks(page, read(page))).toEqual([]);
});

test('every link in the installed package leads to a file of the package', async () => {
  const source = await copySource(folder());
  // Without its scripts, packing builds nothing.
  writeFileSync(join(source, 'package.json'), JSON.stringify({ ...JSON.parse(read('package.json')), scripts: {} }));
  const [{ files }] = JSON.parse(await run(source, 'npm', 'pack', '--dry-run', '--json'));
  const packed = files.map(({ path }) => path);
  const pages = packed.filter((path) => path.endsWith('.md'));
  expect(pages).toEqual(expect.arrayContaining(['README.md', ...pagesIn('docs')]));
  expect(pages.flatMap((page) => brokenLinks(page, read(page), (path) => packed.includes(path)))).toEqual([]);
}, 60_000);

test('every page that a message, a comment or an alert names exists', async () => {
  const named = await run(ROOT, 'git', 'grep', '-ohE', 'docs/[a-z-]+\\.md', '--', ':!*.md');
  expect([...new Set(named.trim().split('\n'))].filter((page) => !inCheckout(page))).toEqual([]);
});

test('a missing file, image or heading is found out', () => {
  const text =
    '[a](../README.md#promises) [b](../README.md#nope) ![c](nope.svg) [d](#a-flash-sale) [e](#nope) `[f](g)`';
  expect(brokenLinks('docs/counters.md', text)).toEqual(['../README.md#nope', 'nope.svg', '#nope']);
});

test('the README links to every page', () => {
  const linked = linksOf(read('README.md'));
  expect(pagesIn('docs').filter((page) => !linked.includes(page))).toEqual([]);
});
