-- Lengthens the life of each key of an account that another definition made too short for this one, whatever the verb
-- and its outcome. It takes the cell as it was read, before any refresh. Twin of memory/src/preserve.ts.
local call = require('lib.call')
local life = require('lib.life')

local function untilAt(key, expiry)
  return expiry > call.now and life.lengthen(key, expiry - call.now + call.grace)
end

-- For a cell that repeats its expiry in its value.
local function restamp(cell, expiry)
  if expiry > cell.expiresAt then
    cell.expiresAt = expiry
    local ttl = string.format('%d', expiry - call.now + call.grace)
    redis.pcall('SET', cell.key, require('lib.fields').format(cell), 'PX', ttl)
  end
end

local function window(cell, expiry)
  -- A split is given its life with the value, and says what that is.
  local known = cell.split and cell.split.expiresAt
  if not cell.missing and (known or 0) < expiry and untilAt(cell.key, expiry) and cell.periodsKey then
    untilAt(cell.periodsKey, expiry)
  end
  if known and known < expiry then
    require('lib.spending').store(cell.split, expiry, redis.pcall)
  end
  if cell.previous and not cell.previous.missing then
    untilAt(cell.previous.key, cell.op.stop)
  end
  if cell.journalKey then
    untilAt(cell.journalKey, expiry)
  end
  if cell.marksText then
    untilAt(cell.marksKey, expiry)
  end
end

local function endlessJournal(cell)
  local last = redis.pcall('XREVRANGE', cell.journalKey, '+', '-', 'COUNT', '1')[1]
  if last then
    untilAt(cell.journalKey, string.match(last[1], '^%d+') + cell.op.retain)
  end
end

return function(cell)
  local op = cell.op
  local rule = op.rule
  local own = rule.expiry(cell, op, call.now)
  if rule.storesExpiry and cell.expiresAt then
    restamp(cell, own)
  elseif own and rule.sharesKey and (rule.readsPrevious or life.mayBeShort(op)) then
    window(cell, own + (op.retain or 0))
  elseif cell.journalKey then
    endlessJournal(cell)
  end
  if cell.block and not op.closed and cell.block.expiresAt and cell.block.blockedUntil then
    restamp(cell.block, require('lib.blocks').expiry(cell.block, op))
  end
end
