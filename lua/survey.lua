-- Answers what a limiter asks of a server before its first decision. It touches no count.
--
-- ARGV[1]  JSON: [question, given]
-- Reply    text, as each question says
local question, given = unpack(cjson.decode(ARGV[1]))
local answers = {}

-- Calls that are each routed by a first key of their own count themselves in one second key, which goes at a count of
-- `given`, if any. One server gives each a different count. Behind a proxy, every backend starts from 1.
function answers.count()
  local count = redis.call('INCRBY', KEYS[2], '1')
  if given and count >= given then
    redis.call('UNLINK', KEYS[2])
  else
    redis.call('PEXPIRE', KEYS[2], '10000')
  end
  return string.format('%d', count)
end

-- The first command that is needed to end a hold and cannot be used, if any. The key does not exist.
function answers.lacks()
  for _, command in ipairs({
    { 'ZMSCORE', KEYS[1], '0' },
    { 'ZRANGEBYSCORE', KEYS[1], '0', '0' },
    { 'ZREM', KEYS[1], '0' },
    { 'ZREMRANGEBYRANK', KEYS[1], '0', '0' },
  }) do
    local reply = redis.pcall(unpack(command))
    local problem = type(reply) == 'table' and reply.err and reply.err:lower() or ''
    for _, sign in ipairs({ 'unknown', 'noperm', 'acl', 'user executing' }) do
      if problem:find(sign) then
        return command[1]
      end
    end
  end
  return ''
end

-- `=` and the recorded number of partitions, which is empty for none. If nothing is recorded, `given` is, unless false.
function answers.partitions()
  local recorded = redis.call('GET', KEYS[1])
  if not recorded and given then
    -- A limiter without partitions still serves reads where it may not write.
    local write = given == '' and redis.pcall or redis.call
    write('SET', KEYS[1], given)
    recorded = given
  end
  return recorded and '=' .. recorded or ''
end

-- One step of a search, from the cursor `given`, for what the prefix of KEYS[1] stores outside any partition.
-- It answers `found` or the next cursor, which is 0 at the end, and where SCAN is forbidden.
function answers.unpartitioned()
  local head = KEYS[1]:match('^.*{'):gsub('%p', '\\%0')
  local page = redis.pcall('SCAN', given, 'MATCH', head .. '[^~]*', 'COUNT', '2000')
  for _, key in ipairs(page[2] or {}) do
    if not key:find('}:~call:', 1, true) then
      return 'found'
    end
  end
  return page[1] or '0'
end

function answers.text()
  return redis.call('GET', KEYS[1]) or ''
end

return answers[question]()
