-- Notes what a process has seen in one sorted set, which keeps its highest scores and expires.
--
-- KEYS     the set
-- ARGV[1]  JSON: [whether scores are added to those there, size, the least milliseconds to live, members, scores]
-- Reply    nothing
local adds, size, ttl, members, scores = unpack(cjson.decode(ARGV[1]))
local before = adds and redis.call('ZMSCORE', KEYS[1], unpack(members)) or {}
local entries = {}
for index, member in ipairs(members) do
  entries[2 * index - 1] = string.format('%d', math.min(scores[index] + (before[index] or 0), 2 ^ 53))
  entries[2 * index] = member
end
redis.call('ZADD', KEYS[1], unpack(entries))
if redis.call('PTTL', KEYS[1]) < ttl then
  redis.call('PEXPIRE', KEYS[1], string.format('%d', ttl))
end
redis.call('ZREMRANGEBYRANK', KEYS[1], '0', string.format('%d', -size - 1))
return ''
