const { execFileSync } = require('node:child_process');
const { join } = require('node:path');

/** Installs a server once, before the workers could race to. */
module.exports = () => {
  const tools = join(__dirname, '../../scripts/tools.js');
  process.env.REDIS_SERVER_BIN = execFileSync(process.execPath, [tools, 'redis-server'], { encoding: 'utf8' }).trim();
};
