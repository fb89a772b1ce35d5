import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../consumers/projects';
import { anchorsOf, linksOf, pagesIn, read } from './markdown';

function brokenLinks(page, text) {
  return linksOf(text).filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(read(target)).includes(anchor));
  });
}

test.each([...pagesIn('.'), ...pagesIn('docs')])('every link and anchor in %s resolves', (page) => {
  expect(brokenLinks(page, read(page))).toEqual([]);
});

test('a missing file, image or heading is found out', () => {
  const text =
    '[a](../README.md#promises) [b](../README.md#nope) ![c](nope.svg) [d](#a-flash-sale) [e](#nope) `[f](g)`';
  expect(brokenLinks('docs/recipes.md', text)).toEqual(['../README.md#nope', 'nope.svg', '#nope']);
});

test('the README links to every page', () => {
  const linked = linksOf(read('README.md'));
  expect(pagesIn('docs').filter((page) => !linked.includes(page))).toEqual([]);
});
