-- Keeps the overrides of one prefix, each under the version of its last change, so a process reads only what is new.
--
-- KEYS     the header, then four sorted sets: lines by version, ids by version, ids by end, and cleared ids by version
-- ARGV[1]  JSON: [verb, the app's time, the verb's arguments...]
-- Reply    JSON, as each verb says. It opens with the server's time, which is 0 if TIME is forbidden.
--
-- The header is "<version> <floor> <overrides> <cleared>". A reader that is behind the floor has missed a clearing.
-- Versions are microseconds, so they go on rising when a server restarts empty or a replica takes over.
local HEADER, LINES, VERSIONS, ENDS, CLEARED = unpack(KEYS)
local MAX_OVERRIDES, MAX_CLEARED = 100000, 100000

local arguments = cjson.decode(ARGV[1])
local clock = redis.pcall('TIME')
local micros = clock[1] and clock[1] * 1000000 + clock[2] or arguments[2] * 1000
local time = clock[1] and math.floor(micros / 1000) or 0

local function digits(number)
  return string.format('%d', number)
end

local header = redis.call('GET', HEADER)
local version, floor, count, cleared = string.match(header or '0 0 0 0', '^(%d+) (%d+) (%d+) (%d+)$')
if not version then
  return redis.error_reply('ERR ' .. HEADER .. ' holds text that Tallygate did not write: delete it')
end
version, floor, count, cleared = tonumber(version), tonumber(floor), tonumber(count), tonumber(cleared)

local function lineOf(id)
  local at = redis.call('ZMSCORE', VERSIONS, id)[1]
  return at and redis.call('ZRANGEBYSCORE', LINES, at, at)[1]
end

local function remove(id)
  local line = lineOf(id)
  if line then
    redis.call('ZREM', LINES, line)
    redis.call('ZREM', VERSIONS, id)
    count = count - 1
  end
  redis.call('ZREM', ENDS, id)
  return line
end

local function nextVersion()
  version = math.max(version + 1, micros)
  return digits(version)
end

local function noteCleared(id)
  cleared = cleared + redis.call('ZADD', CLEARED, nextVersion(), id)
  if cleared > MAX_CLEARED then
    local oldest = redis.call('ZRANGEBYSCORE', CLEARED, '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
    redis.call('ZREMRANGEBYRANK', CLEARED, '0', '0')
    floor, cleared = math.max(floor, tonumber(oldest[2])), cleared - 1
  end
end

-- `change` is [id] to clear, or [id, limit as JSON, milliseconds or 0, note as JSON]. The id of a pause starts with
-- "~", and one that ends later stays as it is.
local function apply(change, now)
  local id = change[1]
  local pausedUntil = change[2] and string.sub(id, 1, 1) == '~' and redis.call('ZMSCORE', ENDS, id)[1]
  if pausedUntil and pausedUntil + 0 >= now + change[3] then
    return lineOf(id)
  end
  local before = remove(id)
  if not change[2] then
    if before then
      noteCleared(id)
    end
    return before or 'null'
  elseif count >= MAX_OVERRIDES then
    return '"full"'
  end
  local at = nextVersion()
  local ends = change[3] > 0 and now + change[3] or 0
  local line = string.format('[%d,"%s",%s,%d,', version, id, change[2], ends) .. change[4] .. ']'
  redis.call('ZADD', LINES, at, line)
  redis.call('ZADD', VERSIONS, at, id)
  if ends > 0 then
    redis.call('ZADD', ENDS, digits(ends), id)
  end
  count, cleared = count + 1, cleared - redis.call('ZREM', CLEARED, id)
  return line
end

local verbs = {}

-- [time, version, floor, lines, cleared ids, the version of the last of those], each list with at most `size`.
function verbs.read(linesAfter, clearedAfter, size)
  local lines, ids, last = {}, {}, 0
  if linesAfter < version then
    lines = redis.call('ZRANGEBYSCORE', LINES, '(' .. digits(linesAfter), '+inf', 'LIMIT', '0', size)
  end
  if clearedAfter > 0 and clearedAfter < version then
    ids = redis.call('ZRANGEBYSCORE', CLEARED, '(' .. digits(clearedAfter), '+inf', 'LIMIT', '0', size)
    last = ids[1] and tonumber(redis.call('ZMSCORE', CLEARED, ids[#ids])[1]) or 0
  end
  local lists = '[' .. table.concat(lines, ',') .. '],' .. (ids[1] and cjson.encode(ids) or '[]')
  return string.format('[%d,%d,%d,', time, version, floor) .. lists .. string.format(',%d]', last)
end

-- [time, version, the lines of those ids that have one]
function verbs.find(ids)
  local lines = {}
  for _, id in ipairs(header and ids or {}) do
    lines[#lines + 1] = lineOf(id) or nil
  end
  return string.format('[%d,%d,[', time, version) .. table.concat(lines, ',') .. ']]'
end

-- [time, version, for each change the line that it wrote or cleared, null or "full"], or [time] if it comes too late.
function verbs.write(changes, deadline, now)
  if time >= deadline and time ~= 0 then
    return string.format('[%d]', time)
  end
  now = now ~= cjson.null and now or math.floor(micros / 1000)
  -- The first write decides whether a full server lets the script go on, so it must be one that needs memory.
  if header then
    redis.call('SET', HEADER, header)
  else
    version, floor = micros, micros
    redis.call('SET', HEADER, string.format('%d %d 0 0', version, floor))
    redis.call('UNLINK', LINES, VERSIONS, ENDS, CLEARED)
  end
  -- Ended ones make room for every change. They count as cleared, since a reader may still have what they replaced.
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', ENDS, '-inf', digits(now), 'LIMIT', '0', #changes + 1)) do
    remove(id)
    noteCleared(id)
  end
  local results = {}
  for index, change in ipairs(changes) do
    results[index] = apply(change, now)
  end
  redis.call('SET', HEADER, string.format('%d %d %d %d', version, floor, count, cleared))
  return string.format('[%d,%d,[', time, version) .. table.concat(results, ',') .. ']]'
end

return verbs[arguments[1]](unpack(arguments, 3))
