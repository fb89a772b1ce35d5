-- What the console and the command read and write beside the limiter's jobs. Each verb is harmless to repeat.
-- Twin of console/src/records/in-memory.ts.
--
-- KEYS     as each verb says, in one slot
-- ARGV[1]  JSON: [verb, its arguments...]
-- Reply    JSON, as each verb says. Scores are text, and cjson writes an empty list as {}.
local arguments = cjson.decode(ARGV[1])
local verbs = {}

local function ofEachKey(command, ...)
  local replies = {}
  for index, key in ipairs(KEYS) do
    replies[index] = redis.call(command, key, ...)
  end
  return replies
end

-- For each string: its text, or false.
function verbs.get()
  return ofEachKey('GET')
end

-- For each sorted set: a list of the member's score, or of false.
function verbs.score(member)
  return ofEachKey('ZMSCORE', member)
end

-- For each sorted set: members and scores in turn, from the highest under `below`.
function verbs.highest(below, most)
  return ofEachKey('ZREVRANGEBYSCORE', '(' .. below, '-inf', 'WITHSCORES', 'LIMIT', '0', most)
end

-- For each set of holds: the same, from the first to lapse after `now`. The scores of intents lie beyond any time.
function verbs.holds(now, most)
  return ofEachKey('ZRANGEBYSCORE', '(' .. now, '1e15', 'WITHSCORES', 'LIMIT', '0', most)
end

-- KEYS are an entry, the serial number and the indexes. Adds the entry unless it is there, and gives its text.
function verbs.add(id, text, ttl, sizes)
  local stored = redis.call('GET', KEYS[1])
  if stored then
    return stored
  end
  local serial = redis.call('INCRBY', KEYS[2], '1')
  for index, size in ipairs(sizes) do
    redis.call('ZADD', KEYS[2 + index], serial, id)
    redis.call('ZREMRANGEBYRANK', KEYS[2 + index], '0', -size - 1)
  end
  redis.call('SET', KEYS[1], text)
  ofEachKey('PEXPIRE', ttl)
  return text
end

function verbs.replace(text)
  return redis.call('SET', KEYS[1], text, 'XX', 'KEEPTTL') and true
end

-- KEYS are an entry and the indexes.
function verbs.remove(id)
  for index = 2, #KEYS do
    redis.call('ZREM', KEYS[index], id)
  end
  return redis.call('UNLINK', KEYS[1])
end

-- The text of INFO, which is empty where that is not allowed.
function verbs.info()
  local parts = {}
  for _, section in ipairs({ 'server', 'memory', 'persistence', 'stats' }) do
    local text = redis.pcall('INFO', section)
    parts[#parts + 1] = type(text) == 'string' and text or nil
  end
  return table.concat(parts)
end

return cjson.encode(verbs[arguments[1]](unpack(arguments, 2)))
