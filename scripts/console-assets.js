// Bundles the console's page, with the libraries that it uses, into two strings of the package.
import { readFileSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { root } from './run.js';

const FOLDER = `${root}packages/console`;
const LIBRARIES = ['preact', 'uplot'];

/** @returns {void} */
export function buildConsoleAssets() {
  const { outputFiles } = buildSync({
    entryPoints: [`${FOLDER}/page/main.tsx`, `${FOLDER}/page/style.css`],
    outdir: 'unused',
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome111', 'firefox115', 'safari16.4'],
    logLevel: 'error',
    write: false,
  });
  const [script, style] = outputFiles.map(({ text }) => JSON.stringify(text.trim()));
  const licences = LIBRARIES.map((name) => `${name}\n\n${readFileSync(`${root}node_modules/${name}/LICENSE`, 'utf8')}`);
  writeFileSync(
    `${FOLDER}/src/web/assets.generated.ts`,
    `/*! Made from packages/console/page, with these libraries.\n\n${licences.join('\n\n')}\n*/\n` +
      `export const SCRIPT: string = ${script};\nexport const STYLE: string = ${style};\n`,
  );
}
