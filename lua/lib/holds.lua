-- The open holds on a cell: a sorted set of "<ticket>:<amount>", scored by when each lapses. Under a rule that books
-- each charge by its time, the ticket is followed by "@<time>". A ticket that starts with "~" is that of an intent.
-- The cell carries their total and last lapse, so the set can expire by itself and lose nothing.
-- Twin of memory/src/holds.ts.
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local write = require('lib.write')

local format = string.format

local holds = {
  -- Scores this far from 0 are no times: traces lie below the holds, and intents above.
  BAND = 2 ^ 51,
  -- For how long a reservation without `settleWithin` can be settled after its lapse.
  LATE = 86400000,
}

-- 36,500 days.
local FOREVER = 3153600000000
local FRESH = '~fresh:0'

local function stemOf(op, ticket)
  return op.rule.book and format('%s@%d', ticket, op.chargedAt or call.now) or ticket
end

local function nameOf(stem, amount)
  return format(amount < 0 and '%s+%d:0' or '%s:%d', stem, amount < 0 and -amount or amount)
end

function holds.amountOf(member)
  return (string.match(member, ':(%d+)$') or 0) + 0
end

function holds.additionOf(member)
  return (string.match(member, '%+(%d+):0$') or 0) + 0
end

function holds.chargeTimeOf(member)
  return (string.match(member, '@(%d+):') or 0) + 0
end

-- A hold must be found while its charge counts or it can be settled late, and an intent while its value matters.
function holds.expire(cell)
  local op, now = cell.op, call.now
  local at = (cell.heldUntil or now) + (op.rule.isSlot and 0 or math.max(holds.LATE, op.rule.book and op.length or 0))
  if cell.hasIntents then
    local stop = op.stop <= MAX and op.stop or op.rule.signed and now + FOREVER or now
    at = math.max(at, stop + op.length + (op.retain or 0))
  end
  write('PEXPIRE', cell.holdsKey, format('%d', math.max(1, at - now) + call.grace))
end

-- Holds `amount` until `at`, and returns the member. A negative amount is an addition, for which room is kept.
function holds.add(cell, ticket, amount, at, score)
  local held = (cell.held or 0) + (amount > 0 and amount or 0)
  cell.held, cell.heldUntil = held < MAX and held or MAX, (cell.heldUntil or 0) > at and cell.heldUntil or at
  local member = nameOf(stemOf(cell.op, ticket), amount)
  write('ZADD', cell.holdsKey, format('%d', score or at), member)
  holds.expire(cell)
  if cell.hasIntents and not score then
    holds.endFresh(cell)
  end
  if amount < 0 then
    require('lib.incoming').change(cell, -amount)
  end
  return member
end

-- The hold of a ticket, which has its whole `cost` or, once kept, nothing. If that is not open, what is left of it
-- comes second: itself until it is swept, and then its trace.
function holds.find(key, op, ticket, cost)
  local stem = stemOf(op, ticket)
  local whole, kept = nameOf(stem, cost), stem .. ':0'
  local scores = redis.call('ZMSCORE', key, whole, kept, whole .. ':0', kept .. ':0')
  local at, traced = scores[1] or scores[2], scores[3] or scores[4]
  if at and at + 0 > call.now then
    return { member = scores[1] and whole or kept, at = at + 0, amount = scores[1] and cost or 0 }
  elseif at or traced then
    return nil, { at = at and at + 0 or traced + holds.BAND, amount = (scores[1] or scores[3]) and cost or 0 }
  end
end

-- Takes `amount` off the cell's total, after members have left the set.
function holds.reduce(cell, amount)
  local mayBeEmpty = cell.held <= amount or cell.held == MAX
  cell.held = cell.held > amount and cell.held - amount or 0
  if mayBeEmpty and not redis.call('ZRANGEBYSCORE', cell.holdsKey, '0', '+inf', 'LIMIT', '0', '1')[1] then
    cell.held, cell.heldUntil = nil, nil
  end
end

function holds.remove(cell, hold)
  write('ZREM', cell.holdsKey, hold.member)
  holds.reduce(cell, hold.amount)
end

-- Puts a hold of `amount` until `at` in the place of one that is open.
function holds.replace(cell, hold, ticket, amount, at)
  write('ZREM', cell.holdsKey, hold.member)
  cell.held = math.max(0, cell.held - hold.amount)
  holds.add(cell, ticket, amount, at)
end

-- Notes that intents alone have made the cell or started its window, which then goes with the last of them.
function holds.markFresh(cell)
  write('ZADD', cell.holdsKey, format('%d', 2 * holds.BAND), FRESH)
end

-- Any other change or hold ends that. Says whether the cell was fresh.
function holds.endFresh(cell)
  return write('ZREM', cell.holdsKey, FRESH) == 1
end

return holds
