// Builds dist/: the Lua scripts, then the package as ESM and as CommonJS.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { bundle } from './lua.js';
import { root, tsc } from './run.js';

process.chdir(root);
rmSync('dist', { recursive: true, force: true });
mkdirSync('dist/lua', { recursive: true });
writeFileSync('dist/lua/counter.lua', bundle('counter'));
writeFileSync(
  'packages/core/src/redis/script.generated.ts',
  `// Made from lua/ by scripts/build.js.\nexport const BATCH_SCRIPT: string = ${JSON.stringify(bundle('batch'))};\n`,
);

tsc([]);
tsc(['--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs']);
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
