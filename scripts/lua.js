// Joins the files under lua/ into scripts that Redis can run, which has no `require`.
import { readdirSync, readFileSync } from 'node:fs';
import { luaStatus, luaWire } from './wire.js';

const root = new URL('../lua/', import.meta.url);

/** Modules that are made from lua/wire.json. @type {Record<string, (() => string) | undefined>} */
const GENERATED = { wire: luaWire, status: luaStatus };

/** @param {string} name @returns {string} */
function read(name) {
  const generated = GENERATED[name]?.();
  if (generated) return generated;
  return readFileSync(new URL(`${name.replaceAll('.', '/')}.lua`, root), 'utf8').replaceAll('\r\n', '\n');
}

/** The modules that `source` needs. A name that ends in a dot is completed at run time, so it needs the whole folder.
 * @param {string} source @returns {string[]} */
function importsOf(source) {
  return [...source.matchAll(/require\('([\w.-]+)'/g)].flatMap(([, name = '']) =>
    name.endsWith('.')
      ? readdirSync(new URL(name.replaceAll('.', '/'), root)).map((file) => name + file.replace('.lua', ''))
      : name,
  );
}

/** All that `source` leads to. `require` tries them in this order, so the plain path and what is nearest go first.
 * @param {string} source @returns {string[]} */
function modulesOf(source) {
  const found = new Set(importsOf(source));
  for (const name of found) for (const each of importsOf(read(name))) found.add(each);
  const rankOf = (/** @type {string} */ name) => (/^(plain\.|lib\.(call|claim)$)/.test(name) ? 0 : 1);
  return [...found].sort((a, b) => rankOf(a) - rankOf(b));
}

/** Redis runs a script from the top on every call, so a module costs nothing until it is required.
 * @param {string} entry @returns {string} */
export function bundle(entry) {
  const source = read(entry);
  // What comes before the first `require` does not pay for it.
  const header = source.slice(0, Math.max(0, source.search(/^local .*require\(/m)));
  const modules = modulesOf(source);
  if (modules.length === 0) return source;
  // Room for a few, since a table that grows is copied each time.
  const room = modules.slice(0, 8).map((name) => `['${name}'] = nil`);
  // A block and not a function, which would be one more thing to make. A module ends in its only `return`.
  const bodyOf = (/** @type {string} */ name) => read(name).replace(/^return /m, 'loaded[name] = ');
  const branches = modules.map(
    (name) => `  elseif name == '${name}' then\n${bodyOf(name).replace(/^(?=.)/gm, '    ')}`,
  );
  return `${header}
local loaded = { ${room.join(', ')} }
local function require(name)
  if loaded[name] then
    return loaded[name]
${branches.join('')}  end
  return loaded[name]
end

${source.slice(header.length)}`;
}
