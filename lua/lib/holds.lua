-- The open holds on a cell: a sorted set of "<ticket>:<amount>", scored by when each lapses.
-- The cell carries their total and last lapse, so the set can expire by itself and lose nothing.
local integer = require('lib.integer')

local MAX_LAPSES, PAGE = 32, 4

local holds = {}

-- How many more holds this script call may read. A job that finds it spent is sent again.
local budget = 96

local function amountOf(member)
  return tonumber(string.match(member, ':(%d+)$')) or 0
end

local function nameOf(ticket, amount)
  return ticket .. ':' .. integer.format(amount)
end

local function forgetIfEmpty(cell)
  if redis.call('EXISTS', cell.holdsKey) == 0 then
    cell.held, cell.heldUntil = nil, nil
  end
end

-- Takes the lapsed holds off the cell. Returns what they give back (nil if there are none) and whether more remain.
function holds.sweep(cell, now, writes)
  if cell.heldUntil <= now then
    local amount = cell.held
    cell.held, cell.heldUntil = nil, nil
    return amount, false
  end
  if not cell.holdsKey then
    error({ status = 'holds' })
  elseif budget <= 0 then
    error({ status = 'again' })
  end
  local lapsed = redis.call('ZRANGEBYSCORE', cell.holdsKey, '-inf', integer.format(now), 'LIMIT', 0, budget)
  if #lapsed == 0 then
    return nil, false
  end
  local amount = 0
  for _, member in ipairs(lapsed) do
    amount = amount + amountOf(member)
  end
  budget, cell.held = budget - #lapsed, math.max(0, cell.held - amount)
  if writes or budget == 0 then
    redis.call('ZREMRANGEBYRANK', cell.holdsKey, 0, #lapsed - 1)
    forgetIfEmpty(cell)
  end
  return amount, budget == 0
end

function holds.add(cell, ticket, amount, at, clock)
  if not cell.held then
    redis.call('UNLINK', cell.holdsKey)
  end
  cell.held, cell.heldUntil = math.min((cell.held or 0) + amount, integer.MAX), math.max(cell.heldUntil or 0, at)
  redis.call('ZADD', cell.holdsKey, integer.format(at), nameOf(ticket, amount))
  redis.call('PEXPIRE', cell.holdsKey, integer.format(clock.ttl(cell.heldUntil)))
end

-- The open hold of a ticket, which has its full amount or, once kept, none.
function holds.find(key, ticket, cost, now)
  local scores = redis.call('ZMSCORE', key, nameOf(ticket, cost), nameOf(ticket, 0))
  local at = scores[1] or scores[2]
  return at and tonumber(at) > now and { ticket = ticket, at = at, amount = scores[1] and cost or 0 }
end

function holds.remove(cell, hold)
  redis.call('ZREM', cell.holdsKey, nameOf(hold.ticket, hold.amount))
  cell.held = math.max(0, cell.held - hold.amount)
  forgetIfEmpty(cell)
end

-- Leaves the hold open with nothing to give back.
function holds.keep(cell, hold)
  if hold.amount > 0 then
    redis.call('ZADD', cell.holdsKey, hold.at, nameOf(hold.ticket, 0))
    holds.remove(cell, hold)
  end
end

-- Appends { time, amount, previous } for the next holds to lapse until they cover `wanted`, then all others as one.
function holds.list(cell, now, wanted, previous, lapses)
  local rest, from = cell.held or 0, '(' .. integer.format(now)
  for offset = 0, MAX_LAPSES - 1, PAGE do
    if rest <= 0 or wanted <= 0 then
      return
    end
    local page = redis.call('ZRANGEBYSCORE', cell.holdsKey, from, '+inf', 'WITHSCORES', 'LIMIT', offset, PAGE)
    budget = budget - 1
    for index = 1, #page, 2 do
      local amount = amountOf(page[index])
      rest, wanted = rest - amount, wanted - amount
      lapses[#lapses + 1] = { page[index + 1], integer.format(amount), previous }
    end
  end
  lapses[#lapses + 1] = { cell.heldUntil, integer.format(math.max(0, rest)), previous }
end

return holds
