-- The periods of a retained calendar window that were charged: a sorted set of "<start>:<end>:<bucket>", scored by the
-- end.
-- Twin of memory/src/periods.ts.
local call = require('lib.call')
local life = require('lib.life')
local write = require('lib.write')

local format = string.format

local periods = {}

local function memberOf(cell)
  return format('%d:%d:%s', cell.op.start, cell.op.stop, string.match(cell.key, '[^:]+$'))
end

-- A key of another type must fail the job before it writes.
function periods.check(cell)
  redis.call('ZMSCORE', cell.periodsKey, '')
end

-- Called as the period's value is made, which lasts for `ttl`.
function periods.add(cell, ttl)
  local op, key = cell.op, cell.periodsKey
  local left = redis.call('PTTL', key)
  write('ZADD', key, format('%d', op.stop), memberOf(cell))
  if left == -2 or life.isShorter(left, ttl) then
    write('PEXPIRE', key, format('%d', ttl))
  end
  -- Those that have gone are taken off, unless a longer `retain` has given the list its life.
  local gone = not life.isLonger(left, ttl)
    and redis.call('ZRANGEBYSCORE', key, '0', format('%d', call.now - op.retain), 'LIMIT', '0', '8')
  if gone and gone[1] then
    write('ZREM', key, unpack(gone))
  end
end

function periods.remove(cell)
  write('ZREM', cell.periodsKey, memberOf(cell))
end

return periods
