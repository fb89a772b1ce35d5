#!/usr/bin/env node
import { messageOf, quote, TallygateError } from '@tallygate/core';
import { parseCommandLine } from './arguments.js';
import { EXIT, type Report } from './command.js';
import { openContext } from './context.js';
import { toJson } from './format.js';

async function run(argv: string[]): Promise<Report> {
  const request = parseCommandLine(argv, process.env);
  if ('lines' in request) return request;
  return request.command(await openContext(request.source));
}

/** Exits once the text is written, or its pipe has closed: a connection to a hung server would keep the process alive. */
function finish(stream: NodeJS.WriteStream, text: string, exitCode: number): void {
  stream.on('error', () => undefined).write(`${text}\n`, () => process.exit(exitCode));
}

const argv: string[] = process.argv.slice(2);
// Read here, so that a command line that cannot be parsed still gets its error as JSON.
const json: boolean = argv.slice(0, argv.includes('--') ? argv.indexOf('--') : undefined).includes('--json');

run(argv).then(
  ({ exitCode, data, lines, isAside }) =>
    finish(isAside ? process.stderr : process.stdout, json && data ? toJson(data) : lines.join('\n'), exitCode),
  (error: unknown) => {
    // Anything else comes from the config's own code.
    const { code, message } =
      error instanceof TallygateError ? error : { code: 'CALLBACK_FAILED', message: quote(messageOf(error)) };
    const exitCode = code === 'STORE_UNAVAILABLE' ? EXIT.redis : EXIT.usage;
    if (json) finish(process.stdout, toJson({ error: { code, message } }), exitCode);
    else finish(process.stderr, `tallygate: ${message}`, exitCode);
  },
);
