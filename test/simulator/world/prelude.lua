-- Goes before each script that a limiter loads, and gives it a `redis` that follows the virtual clock.
--
-- The last ARGV, which the script does not see, is JSON: [node, time, refusal]. Each node is a database. A key that is
-- to expire gets a real TTL that no run outlasts, so that Redis itself keeps or drops it, and its time goes in EXPIRIES.
local redis = (function(real)
  local EXPIRIES, FAR = 'simulator:expiries', '864000000'
  local node, now, refusal = unpack(cjson.decode(table.remove(ARGV)))

  local function setOf(names)
    local set = {}
    for name in names:gmatch('%S+') do
      set[name] = true
    end
    return set
  end
  local GROWS = setOf('SET INCR INCRBY DECRBY APPEND ZADD ZINCRBY XADD HSET HSETNX HINCRBY SADD LPUSH RPUSH')
  local SHRINKS = setOf('DEL UNLINK ZREM ZREMRANGEBYRANK ZREMRANGEBYSCORE XTRIM XDEL HDEL SREM PEXPIRE PERSIST')
  local TAKES_KEYS = setOf('DEL UNLINK EXISTS MGET')
  local declared, hasWritten = {}, false
  for _, key in ipairs(KEYS) do
    declared[key] = true
  end

  real.call('SELECT', node)
  for _, key in ipairs(real.call('ZRANGEBYSCORE', EXPIRIES, '-inf', string.format('(%d', now))) do
    if real.call('PTTL', key) > 0 then
      real.call('DEL', key)
    end
    real.call('ZREM', EXPIRIES, key)
  end

  local function expireIn(key, ms)
    real.call('ZADD', EXPIRIES, string.format('%d', now + ms), key)
  end

  local timed = {}

  function timed.TIME()
    return { string.format('%d', math.floor(now / 1000)), string.format('%d', now % 1000 * 1000) }
  end

  function timed.PTTL(key)
    local ttl = real.call('PTTL', key)
    return ttl < 0 and ttl or real.call('ZSCORE', EXPIRIES, key) - now
  end

  -- A TTL that is not a positive whole number goes to Redis as it is, to be refused or to delete the key.
  local function isTtl(text)
    return tostring(text):find('^[1-9]%d*$')
  end

  function timed.PEXPIRE(key, ms, ...)
    assert(not ..., 'PEXPIRE has no options on Redis 6.2')
    local reply = real.pcall('PEXPIRE', key, isTtl(ms) and FAR or ms)
    if reply == 1 then
      expireIn(key, ms)
    end
    return reply
  end

  function timed.SET(key, value, ...)
    local options, ms = { ... }, nil
    for at, option in ipairs(options) do
      assert(option ~= 'EX' and option ~= 'EXAT' and option ~= 'PXAT', 'prelude.lua knows only the option PX of SET')
      if option == 'PX' and isTtl(options[at + 1]) then
        ms, options[at + 1] = options[at + 1], FAR
      end
    end
    local reply = real.pcall('SET', key, value, unpack(options))
    if ms and type(reply) == 'table' and reply.ok then
      expireIn(key, ms)
    end
    return reply
  end

  -- An entry that Redis is to date itself follows the last one, as it would.
  function timed.XADD(key, ...)
    local words = { ... }
    local at = words[1] == 'MINID' and 4 or 1
    if words[at] == '*' then
      local last = real.pcall('XREVRANGE', key, '+', '-', 'COUNT', '1')[1]
      local ms, serial = (last and last[1] or '0-0'):match('^(%d+)-(%d+)$')
      words[at] = now > ms + 0 and string.format('%d-0', now) or string.format('%s-%d', ms, serial + 1)
    end
    return real.pcall('XADD', key, unpack(words))
  end

  local function try(name, ...)
    for at, key in ipairs({ ... }) do
      if (at == 1 and name ~= 'SCAN' or TAKES_KEYS[name]) and not declared[key] then
        error(name .. ' touches a key that was not declared: ' .. key)
      end
    end
    if GROWS[name] or SHRINKS[name] then
      if refusal == 'READONLY' then
        return { err = "READONLY You can't write against a read only replica." }
      elseif refusal == 'OOM' and GROWS[name] and not hasWritten then
        return { err = "OOM command not allowed when used memory > 'maxmemory'." }
      end
      hasWritten = true
    end
    if timed[name] then
      return timed[name](...)
    end
    assert(not (name:find('EXPIRE') or name:find('TTL$') or name:find('EX$')), 'prelude.lua does not know ' .. name)
    return real.pcall(name, ...)
  end

  local function call(...)
    local reply = try(...)
    return type(reply) == 'table' and reply.err and error(reply.err, 0) or reply
  end

  return setmetatable({ call = call, pcall = try }, { __index = real })
end)(redis)
