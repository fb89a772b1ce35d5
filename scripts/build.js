// Builds dist/: the Lua scripts, then the package as ESM and as CommonJS.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { bundle } from './lua.js';
import { root, tsc } from './run.js';

/** @param {string} entry @param {string} folder @returns {void} */
function embed(entry, folder) {
  const constant = `export const ${entry.toUpperCase()}_SCRIPT: string = ${JSON.stringify(bundle(entry))};`;
  writeFileSync(`${folder}/script.generated.ts`, `// Made from lua/ by scripts/build.js.\n${constant}\n`);
}

process.chdir(root);
rmSync('dist', { recursive: true, force: true });
mkdirSync('dist/lua', { recursive: true });
writeFileSync('dist/lua/counter.lua', bundle('counter'));
embed('batch', 'packages/core/src/redis');
embed('read', 'packages/cli/src');

tsc([]);
tsc(['--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs']);
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
