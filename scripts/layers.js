// Fails if an import runs against the order of the layers. Biome finds cycles within one.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { root } from './run.js';

/** A layer may import from itself and from the rows below it, but not from its neighbours. */
const ROWS = [
  ['nestjs', 'cli', 'metrics'],
  ['express', 'koa', 'fastify'],
  ['core'],
  ['core/http'],
  ['core/limiter'],
  ['core/memory', 'core/redis'],
  ['core/rules'],
  ['core/model'],
];

/** @param {string} file a path below packages/ @returns {string} */
function layerOf(file) {
  const [name = '', , folder, inner] = file.split(sep);
  return name === 'core' && inner ? `core/${folder}` : name;
}

/** @param {string} layer @returns {number} */
const rowOf = (layer) => ROWS.findIndex((row) => row.includes(layer));

const files = readdirSync(join(root, 'packages'), { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.ts'),
);
for (const file of files) {
  const from = layerOf(file);
  for (const [, target = ''] of readFileSync(join(root, 'packages', file), 'utf8').matchAll(
    /(?:from |import[( ])'(\.[^']*)'/g,
  )) {
    const to = layerOf(join(dirname(file), target));
    if (rowOf(from) >= 0 && (to === from || rowOf(to) > rowOf(from))) continue;
    console.error(`packages/${file}: ${from} may not import ${target} from ${to}`);
    process.exitCode = 1;
  }
}
if (!process.exitCode) console.log(`Imports run one way in ${files.length} files.`);
