-- How much of a period's settled usage rollover, packs and overage have paid for. The allowance has paid the rest, so a
-- definition without credit may share the value. Twin of memory/src/split.ts.
--
-- It is stored as "<expiresAt> <limit>", with the limit of the last charge.
-- While any of them is above 0, there follow what
-- `rolled` over, what `rollover`, `credits` and `overage` paid, and the top of the stack of lua/lib/draws.lua.
-- A number that is 0 is left out of the table, and so of the reply.
local call = require('lib.call')
local MAX = require('lib.integer').MAX

local format, match = string.format, string.match

local splits = {}

local function positive(text)
  return text ~= '0' and text + 0 or nil
end

function splits.read(key)
  local text = redis.pcall('GET', key)
  if not text then
    return { key = key, settled = 0, inPacks = nil }
  end
  local expiresAt, limit, rest = match(text.err and '' or text, '^(%d+) (%d+)(.*)')
  local split =
    { key = key, settled = 0, inPacks = nil, expiresAt = expiresAt and expiresAt + 0, limit = limit and limit + 0 }
  if rest ~= '' then
    local rolled, rollover, credits, overage, top = match(rest or '', '^ (%d+) (%d+) (%d+) (%d+)( %d+ %d+ %d+)$')
    if not rolled then
      require('lib.corrupt')(key, text)
    end
    split.rolled, split.rollover, split.credits = positive(rolled), positive(rollover), positive(credits)
    split.overage, split.top = positive(overage), top
  end
  return split
end

function splits.paid(split)
  return (split.rollover or 0) + (split.credits or 0) + (split.overage or 0)
end

-- `send` is `write`, or for a longer life alone one that needs no receipt and may fail.
local function store(split, expiresAt, send)
  local text, ttl = format('%d %d', expiresAt, split.limit), expiresAt - call.now + call.grace
  if split.rolled or split.credits or split.overage then
    local paid = format(' %d %d %d %d', split.rolled or 0, split.rollover or 0, split.credits or 0, split.overage or 0)
    text = text .. paid .. (split.top or ' 0 0 0')
  end
  if expiresAt == split.expiresAt then
    send('SET', split.key, text, 'KEEPTTL')
  elseif expiresAt > call.now then
    send('SET', split.key, text, 'PX', format('%d', ttl))
  end
  if split.isPushed or split.credits and expiresAt ~= split.expiresAt then
    send('PEXPIRE', split.drawsKey, format('%d', ttl))
  end
  split.expiresAt, split.isPushed = expiresAt, nil
end

-- Takes the cell's keys from `key` on, and returns the next.
function splits.open(cell, key, onlyReads)
  local op, split = cell.op, splits.read(KEYS[key])
  local settled, paid = cell.value - (cell.held or 0), splits.paid(split)
  -- A definition without credit may have given back more than the allowance paid. The next write unwinds the rest.
  cell.split, split.drawsKey, split.settled = split, KEYS[key + 1], settled > paid and settled or paid
  if not split.expiresAt then
    split.rolled = op.rollover and require('lib.rollover')(op, key + 4)
  elseif split.expiresAt < op.stop + op.retain and not op.closed then
    store(split, op.stop + op.retain, redis.pcall)
  end
  if op.credits or split.credits then
    require('lib.wallet').open(cell, key + 2, onlyReads)
  end
  return key + (op.rollover and 7 or 4)
end

local function change(split, source, amount)
  local after = (split[source] or 0) + amount
  split[source] = after > 0 and after or nil
  return amount
end

local function spend(cell, cost, allowance)
  local split, min = cell.split, math.min
  local allowed = math.max(0, allowance - split.settled + splits.paid(split))
  cost = cost - change(split, 'rollover', min(cost, (split.rolled or 0) - (split.rollover or 0)))
  cost = cost - min(cost, allowed)
  local drawn = min(cost, (split.inPacks or 0) - (split.claimed or 0))
  if drawn > 0 then
    require('lib.draws').take(cell, change(split, 'credits', drawn))
  end
  change(split, 'overage', cost - drawn)
end

local function unwind(cell, amount)
  local split, min = cell.split, math.min
  local allowed = split.settled - splits.paid(split)
  amount = amount + change(split, 'overage', -min(amount, split.overage or 0))
  local drawn = min(amount, split.credits or 0)
  if drawn > 0 then
    require('lib.draws').giveBack(cell, -change(split, 'credits', -drawn))
  end
  change(split, 'rollover', -math.max(0, amount - drawn - allowed))
end

-- Called as the cell is saved: splits what has become final since.
-- Returns what rollover, packs and overage paid of it, as text, if anything.
function splits.follow(cell, endsAt, isCharge)
  local op, split = cell.op, cell.split
  -- A refund of what has been released already must not eat into the holds.
  cell.value = cell.held and cell.held > cell.value and cell.held or cell.value
  local settled, rollover, credits, overage =
    cell.value - (cell.held or 0), split.rollover, split.credits, split.overage
  -- A follow-up has the limit that its charge was made under, and the plan may have been raised since.
  local limit = not isCharge and (split.limit or 0) > op.limit and split.limit or op.limit
  local allowance = limit <= MAX and cell.granted and math.min(limit + cell.granted, MAX) or limit
  if settled < split.settled then
    unwind(cell, split.settled - settled)
  elseif settled - splits.paid(split) > allowance or split.rolled ~= rollover then
    spend(cell, settled - split.settled, allowance)
  end
  split.settled = settled
  local hasMoved = split.rollover ~= rollover or split.credits ~= credits or split.overage ~= overage
  local expiresAt = math.max(endsAt, cell.heldUntil or 0, split.expiresAt or 0)
  if hasMoved or isCharge and split.limit ~= op.limit or split.limit and expiresAt ~= split.expiresAt then
    split.limit = not isCharge and split.limit or op.limit
    store(split, expiresAt, require('lib.write'))
  end
  if split.wallet and (hasMoved or cell.held or split.wallet.claims) then
    require('lib.wallet').follow(cell, (cell.held or 0) - op.rule.ownRoom(cell, op, allowance))
  end
  return hasMoved
    and format(
      '%d %d %d',
      (split.rollover or 0) - (rollover or 0),
      (split.credits or 0) - (credits or 0),
      (split.overage or 0) - (overage or 0)
    )
end

return splits
