import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { blocksOf, read } from '../docs/markdown';
import sample from './format-1.json';
import additions from './format-1-additions.json';
import commit from './format-1-commit.json';
import jobs from './format-1-jobs.json';
import plans from './format-1-plans.json';

test('every key that stored-format.md shows is in the frozen sample', () => {
  const shown = read('docs/stored-format.md').match(/tg:1:[^`\s]+/g);
  expect(shown.length).toBeGreaterThan(10);
  const frozen = { ...sample.keys, ...additions.values, ...commit.decided, ...jobs.values, ...plans.values };
  expect(shown.filter((key) => !(key in frozen))).toEqual([]);
});

test('errors.md explains every error and warning code, and no other', () => {
  const declared = read('packages/core/src/base/errors.ts').match(/(?<=')[A-Z]+(_[A-Z]+)*(?=')/g);
  const explained = read('docs/errors.md').match(/(?<=^### |^\| `)[A-Z_]+/gm);
  expect(explained.sort()).toEqual([...new Set(declared)].sort());
});

test('the test in getting-started.md passes', () => {
  const input = blocksOf(read('docs/getting-started.md'), 'ts').find((block) => block.includes('node:test'));
  const options = { input, cwd: join(__dirname, '..'), encoding: 'utf8' } as const;
  expect(execFileSync(process.execPath, ['--input-type=module', '--test-reporter=tap'], options)).toContain('# pass 1');
});
