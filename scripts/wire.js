// Makes both ends of the wire format from lua/wire.json.
//
// A run of jobs is described by one flat JSON list, since in Lua a table costs as much as a command: the job, then its
// operations. A record is its required fields in order, then an object of its optional ones, or false.
// A job's result is a flat list of whole numbers: a count or a status, and for each of its operations a tally.
// A tally is a mask, the value, and the numbers that the mask says are there. Text goes in notes, at the end.
import { readFileSync } from 'node:fs';

/** @typedef {Record<string, [type: string, meaning: string]>} Fields */
/** @typedef {Record<string, string>} Names */
/** @type {Record<'job' | 'op', Fields> & Record<'status' | 'flags' | 'numbers', Names>} */
const wire = JSON.parse(readFileSync(new URL('../lua/wire.json', import.meta.url), 'utf8'));

const RECORD_SLOTS = 16;
const RECORDS = /** @type {const} */ (['job', 'op']);
const statuses = Object.keys(wire.status).map((name, index) => `${name.toUpperCase()} = ${-1 - index}`);
const bits = Object.keys({ ...wire.flags, ...wire.numbers });

/** @param {string} name @returns {number} */
const bit = (name) => 2 ** bits.indexOf(name);
/** @param {Fields} fields @returns {string[]} */
const required = (fields) => Object.keys(fields).filter((name) => !name.endsWith('?'));
/** @param {Fields} fields @returns {string[]} */
const optional = (fields) => Object.keys(fields).flatMap((name) => (name.endsWith('?') ? name.slice(0, -1) : []));
/** @param {string} name @returns {string} */
const capital = (name) => name.charAt(0).toUpperCase() + name.slice(1);

/** Fields that the script itself adds to a record. */
const ADDED = { job: ['ops', 'key', 'copies'], op: [] };

/** Throws if a script reads a field that no one writes. @param {string} source @returns {void} */
export function checkWire(source) {
  for (const record of RECORDS) {
    const known = [...required(wire[record]), ...optional(wire[record]), ...ADDED[record]];
    for (const [use, field = ''] of source.matchAll(new RegExp(`\\b${record}\\.(\\w+)`, 'g'))) {
      if (field !== 'lua' && !known.includes(field)) throw new Error(`${use} is not in lua/wire.json`);
    }
  }
}

/** The Lua module `wire`. @returns {string} */
export function luaWire() {
  const readers = RECORDS.map((record) => {
    const fields = required(wire[record]).map((name, index) => `${name} = list[at + ${index}]`);
    // Room for what is added later, since a table that grows is copied each time.
    const spare = optional(wire[record])
      .slice(0, RECORD_SLOTS - fields.length)
      .map((name) => `${name} = nil`);
    return `${record} = function(list, at)
    local record, more = { ${[...fields, ...spare].join(', ')} }, list[at + ${fields.length}]
    if more then for name, value in pairs(more) do record[name] = value end end
    return record, at + ${fields.length + 1}
  end,`;
  });
  const flags = Object.entries(wire.flags).map(([name, test]) => `if ${test} then mask = mask + ${bit(name)} end`);
  const numbers = Object.entries(wire.numbers).map(
    ([name, value]) =>
      `number = ${value}\n    if number then size, mask = size + 1, mask + ${bit(name)} reply[size] = number end`,
  );
  return `return {
  ${readers.join('\n  ')}
  tally = function(cell, reply, before)
    local size, mask, number = before + 2, 0, nil
    reply[before + 1], reply[size] = 0, cell.value
    ${[...flags, ...numbers].join('\n    ')}
    reply[before + 1] = mask
    return size
  end,
}
`;
}

/** The Lua module `status`. @returns {string} */
export function luaStatus() {
  return `return { ${statuses.join(', ')} }\n`;
}

/** @param {'job' | 'op'} record @returns {string} */
function writer(record) {
  const fields = wire[record];
  const name = capital(record);
  const members = Object.entries(fields).map(([field, [type, meaning]]) => `  /** ${meaning} */\n  ${field}: ${type};`);
  const texts = required(fields).map((field) =>
    fields[field]?.[0] === 'string' ? `"\${it.${field}}"` : `\${it.${field}}`,
  );
  const more = optional(fields).map(
    (field) => `  if (it.${field} !== undefined) more += \`,"${field}":\${JSON.stringify(it.${field})}\`;\n`,
  );
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is source text
  if (more.length > 0) texts.push("${more ? `{${more.slice(1)}}` : 'false'}");
  return `export interface Wire${name} {\n${members.join('\n')}\n}
export function write${name}(it: Wire${name}): string {
${more.length > 0 ? `  let more = '';\n${more.join('')}` : ''}  return \`${texts.join(',')}\`;\n}\n`;
}

/** The TypeScript module. @returns {string} */
export function typeScriptWire() {
  const numbers = Object.keys(wire.numbers);
  return `${RECORDS.map(writer).join('')}
${statuses.map((status) => `export const ${status};`).join('\n')}
export const FLAGS = { ${Object.keys(wire.flags).map((name) => `${name}: ${bit(name)}`)} } as const;
type Numbers = Partial<Record<'value' | ${numbers.map((name) => `'${name}'`).join(' | ')}, number>>;
/** Copies the numbers of the tally at \`from\`, and returns where the next thing starts. */
export function readNumbers(into: Numbers, reply: readonly number[], from: number): number {
  const mask = reply[from] as number;
  let at = from + 1;
  into.value = reply[at++];
  if (mask < ${bit(numbers[0] ?? '')}) return at;
${numbers.map((name) => `  if (mask & ${bit(name)}) into.${name} = reply[at++];`).join('\n')}
  return at;
}
`;
}
