-- The order of spending: rollover, the allowance, packs and overage, and the reverse for what comes back.
-- Twin of memory/src/split.ts.
local call = require('lib.call')
local MAX = require('lib.integer').MAX

local format = string.format

local spending = {}

-- `send` is `write`, or for a longer life alone one that needs no receipt and may fail.
function spending.store(split, expiresAt, send)
  local text = format('%d %d %d %d', expiresAt, split.limit, split.rolled or 0, split.rollover or 0)
  local ttl = expiresAt - call.now + call.grace
  if split.credits or split.overage then
    text = format('%s %d %d%s', text, split.credits or 0, split.overage or 0, split.top or ' 0 0 0')
  end
  if expiresAt == split.expiresAt then
    send('SET', KEYS[split.at], text, 'KEEPTTL')
  elseif expiresAt > call.now then
    send('SET', KEYS[split.at], text, 'PX', format('%d', ttl))
  end
  if split.isPushed or split.credits and expiresAt ~= split.expiresAt then
    send('PEXPIRE', KEYS[split.at + 1], format('%d', ttl))
  end
  split.expiresAt, split.isPushed = expiresAt, nil
end

local function change(split, source, amount)
  local after = (split[source] or 0) + amount
  split[source], split.paid = after > 0 and after or nil, split.paid + amount
  return amount
end

local function spend(cell, cost, allowance)
  local split, min = cell.split, math.min
  local allowed = math.max(0, allowance - split.settled + split.paid)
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
  local allowed = split.settled - split.paid
  amount = amount + change(split, 'overage', -min(amount, split.overage or 0))
  local drawn = min(amount, split.credits or 0)
  if drawn > 0 then
    require('lib.draws').giveBack(cell, -change(split, 'credits', -drawn))
  end
  change(split, 'rollover', -math.max(0, amount - drawn - allowed))
end

-- Splits what has become final since the cell was read or last saved.
function spending.follow(cell, endsAt, isCharge)
  local op, split = cell.op, cell.split
  -- Even a read saves a cell that has a backlog of lapsed holds.
  if split.wallet and split.wallet.storedLeft and not call.isTrial then
    require('lib.packs').expire(split.wallet, op)
  end
  -- A refund of what has been released already must not eat into the holds.
  cell.value = cell.held and cell.held > cell.value and cell.held or cell.value
  local settled, rollover, credits, overage =
    cell.value - (cell.held or 0), split.rollover, split.credits, split.overage
  -- A follow-up has the limit that its charge was made under, and the plan may have been raised since.
  local limit = not isCharge and (split.limit or 0) > op.limit and split.limit or op.limit
  local allowance = limit <= MAX and cell.granted and math.min(limit + cell.granted, MAX) or limit
  if settled < split.settled then
    unwind(cell, split.settled - settled)
  else
    spend(cell, settled - split.settled, allowance)
  end
  split.settled = settled
  local hasMoved = split.rollover ~= rollover or split.credits ~= credits or split.overage ~= overage
  local expiresAt = math.max(endsAt, cell.heldUntil or 0, split.expiresAt or 0)
  if hasMoved or isCharge and split.limit ~= op.limit or split.limit and expiresAt ~= split.expiresAt then
    split.limit = not isCharge and split.limit or op.limit
    spending.store(split, expiresAt, require('lib.write'))
  end
  if split.wallet and (hasMoved or cell.held or split.wallet.claims) then
    require('lib.claims').follow(cell, -op.rule.room(cell, op, call.now, allowance))
  end
  return hasMoved
    and format(
      '%d %d %d',
      (split.rollover or 0) - (rollover or 0),
      (split.credits or 0) - (credits or 0),
      (split.overage or 0) - (overage or 0)
    )
end

return spending
