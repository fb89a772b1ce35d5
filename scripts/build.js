// Builds dist/: the Lua scripts, then the package as ESM and as CommonJS.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { buildConsoleAssets } from './console-assets.js';
import { bundle } from './lua.js';
import { root, tsc } from './run.js';
import { checkWire, typeScriptWire } from './wire.js';

const FORMATS = /** @type {const} */ (['esm', 'cjs']);
const JOINED = ['core', 'memory', 'redis', 'http'];
const PACKAGE = /['"]@tallygate\/([\w-]+)(?:\/([\w-]+))?['"]/g;

/** @param {string} entry @param {string} folder @returns {void} */
function embed(entry, folder) {
  const constant = `export const ${entry.toUpperCase().replace('-', '_')}_SCRIPT: string = ${JSON.stringify(bundle(entry))};`;
  writeFileSync(`${folder}/script.generated.ts`, `// Made from lua/ by scripts/build.js.\n${constant}\n`);
}

/** Makes one module of a large package, since Node takes longer to find a module than to run it.
 * @param {string} name @returns {void} */
function join(name) {
  const entry = `dist/esm/${name}/src/index.js`;
  const texts = FORMATS.map((format) => {
    const options = { format, entryPoints: [entry], outfile: entry, external: [`${root}dist/*.cjs`] };
    return buildSync({
      ...options,
      bundle: true,
      platform: 'node',
      packages: 'external',
      tsconfigRaw: {},
      logLevel: 'error',
      write: false,
    });
  });
  for (const [index, format] of FORMATS.entries()) {
    const folder = `dist/${format}/${name}/src`;
    for (const file of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
      if (file.endsWith('.js')) rmSync(`${folder}/${file}`);
    }
    writeFileSync(`${folder}/index.js`, texts[index]?.outputFiles[0]?.text ?? '');
  }
}

/** The private packages are not published, so in the build their names become paths.
 * @param {string} folder @returns {void} */
function link(folder) {
  for (const file of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    if (!/\.(js|d\.ts)$/.test(file)) continue;
    const up = '../'.repeat(file.split(/[\\/]/).length - 1);
    const source = readFileSync(`${folder}/${file}`, 'utf8');
    const linked = source.replace(PACKAGE, (_, name, entry = 'index') => {
      const isJoined = JOINED.includes(name) && file.endsWith('.js');
      return `'${up}${name}/src/${isJoined ? 'index' : entry}.js'`;
    });
    writeFileSync(`${folder}/${file}`, linked);
  }
}

process.chdir(root);
rmSync('dist', { recursive: true, force: true });
mkdirSync('dist/lua', { recursive: true });
writeFileSync('dist/lua/counter.lua', bundle('counter'));
embed('batch', 'packages/redis/src/wire');
checkWire(bundle('lib.run'));
writeFileSync('packages/redis/src/wire/format.generated.ts', `// Made from lua/wire.json.\n${typeScriptWire()}`);
embed('survey', 'packages/redis/src/topology');
embed('overrides', 'packages/redis/src/overrides');
embed('insights', 'packages/redis/src/insights');
embed('console', 'packages/console/src/records');
embed('read', 'packages/console/src/command');
embed('keep-usage', 'packages/console/src/command/commands');
buildConsoleAssets();
const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
writeFileSync('packages/console/src/command/version.generated.ts', `export const VERSION: string = '${version}';\n`);

tsc([]);
tsc(['--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs']);
for (const name of JOINED) join(name);
for (const format of FORMATS) link(`dist/${format}`);
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
