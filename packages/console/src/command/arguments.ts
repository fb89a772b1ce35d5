import { parseArgs } from 'node:util';
import { HOUR, oneOf, parseDuration, parsePrefix, show } from '@tallygate/core';
import { parseUrl } from '@tallygate/redis';
import { EXIT, misuse, type Report } from './command.js';
import type { Source } from './context.js';
import { HELP } from './help.js';
import { OPTIONS, type Option, type Values } from './options.js';
import { COMMANDS, type Command, Input, type Recipe } from './recipes.js';
import { VERSION } from './version.generated.js';

const COMMON: readonly Option[] = ['config', 'redis', 'prefix', 'timeout', 'json'];

/** Strict `parseArgs` would put the raw arguments in its messages, and let a repeated option win silently. */
function split(args: string[]): { values: Values; positionals: string[] } {
  const { values, positionals, tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  const seen = new Set<string>();
  for (const token of tokens) {
    const isUrlOption = token.kind === 'option' && token.name === 'redis';
    if (!isUrlOption && /(redis|valkey)s?:\/\//i.test(Object.values(token).join(' '))) {
      throw misuse('a Redis URL goes after --redis, or in REDIS_URL');
    }
    if (token.kind !== 'option') continue;
    const { name, rawName, value, inlineValue } = token;
    if (!Object.hasOwn(OPTIONS, name)) {
      throw misuse(
        `${show(rawName)} is not an option: see tallygate --help. A key that starts with a dash goes after --`,
      );
    }
    const wantsValue = OPTIONS[name as Option].type === 'string';
    if (wantsValue && (value === undefined || (!inlineValue && value.startsWith('--')))) {
      throw misuse(`${rawName} needs a value`);
    }
    if (!wantsValue && value !== undefined) throw misuse(`${rawName} takes no value`);
    if (seen.has(name)) throw misuse(`${rawName} is given twice: keep one`);
    seen.add(name);
  }
  return { values: values as Values, positionals };
}

function commandFor(typed: string, words: string[], values: Values): Command {
  const command = oneOf('command', typed, Object.keys(COMMANDS));
  const { options, make } = COMMANDS[command] as Recipe;
  const allowed: string[] = [...COMMON, ...options];
  const stray = Object.keys(values).find((option) => !allowed.includes(option));
  if (stray) throw misuse(`--${stray} does not apply to ${command}: see tallygate --help`);
  return make(new Input(command, words, values));
}

function sourceOf({ config, redis, prefix, timeout = '5s' }: Values, env: NodeJS.ProcessEnv): Source {
  const url = redis ?? (env.REDIS_URL?.trim() || undefined);
  return {
    config: config ?? (env.TALLYGATE_CONFIG?.trim() || undefined),
    connection: url === undefined ? undefined : parseUrl(url),
    prefix: prefix === undefined ? undefined : parsePrefix(prefix),
    timeoutMs: parseDuration('--timeout', timeout, HOUR),
    isExplicit: (redis ?? prefix) !== undefined,
  };
}

/** Checks everything that can be checked without a server. Help is a finished report. */
export function parseCommandLine(
  args: string[],
  env: NodeJS.ProcessEnv,
): Report | { command: Command; source: Source } {
  const { values, positionals } = split(args);
  const [first, ...words] = positionals;
  if (values.help || first === 'help') return { exitCode: EXIT.ok, lines: [HELP] };
  if (values.version) return { exitCode: EXIT.ok, lines: [VERSION], data: { version: VERSION } };
  if (first === undefined) return { exitCode: EXIT.usage, lines: [HELP] };
  return { command: commandFor(first, words, values), source: sourceOf(values, env) };
}
