import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import calculateSlot from 'cluster-key-slot';

const REFUSAL = ['EVAL', "return redis.error_reply('CROSSSLOT Keys in request do not hash to the same slot')", '0'];

/** The first whole command in `text`, and what follows it. */
function nextCommand(text) {
  const head = /^\*(\d+)\r\n/.exec(text);
  if (!head) return undefined;
  const args = [];
  let at = head[0].length;
  while (args.length < Number(head[1])) {
    const size = /^\$(\d+)\r\n/.exec(text.slice(at, at + 16));
    const end = size && at + size[0].length + Number(size[1]);
    if (!size || end + 2 > text.length) return undefined;
    args.push(text.slice(at + size[0].length, end));
    at = end + 2;
  }
  return { args, rest: text.slice(at) };
}

function spansSlots([command, , count, ...rest]) {
  const keys = /^eval/i.test(command) ? rest.slice(0, Number(count)) : [];
  return new Set(keys.map((key) => calculateSlot(/.*\{(.*)\}.*/.exec(key)?.[1] ?? key))).size > 1;
}

/** An endpoint in front of a real server, which takes the last pair of braces for the hash tag and enforces slots. */
export async function hashingLastBraces({ port }) {
  const sockets = new Set();
  const endpoint = createServer({ noDelay: true }, (client) => {
    const redis = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const socket of [client, redis]) sockets.add(socket.on('error', () => undefined));
    let unread = '';
    client.setEncoding('latin1').on('data', (chunk) => {
      unread += chunk;
      for (let next = nextCommand(unread); next; next = nextCommand(unread)) {
        const args = spansSlots(next.args) ? REFUSAL : next.args;
        redis.write(`*${args.length}\r\n${args.map((arg) => `$${arg.length}\r\n${arg}\r\n`).join('')}`, 'latin1');
        unread = next.rest;
      }
    });
    redis.pipe(client);
  });
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `redis://127.0.0.1:${endpoint.address().port}`,
    stop() {
      for (const socket of sockets) socket.destroy();
      endpoint.close();
    },
  };
}
