-- How much of a period's settled usage rollover, packs and overage have paid for. The allowance has paid the rest, so a
-- definition without credit may share the value. Twin of memory/src/split.ts.
--
-- It is stored as "<expiresAt> <limit> <rolled> <rollover>": the limit of the last charge, what rolled over, and what
-- that has paid. Once they have paid any, "<credits> <overage>" follow, and the top of the stack of lua/lib/draws.lua.
-- A number that is 0 is left out of the table, and so of the reply.
local call = require('lib.call')

local match = string.match

local splits = {}

-- `paid` is the sum of the three.
function splits.read(key)
  local text = redis.pcall('GET', key)
  if not text then
    return { paid = 0 }
  end
  local expiresAt, limit, rolled, rollover, at = match(text.err and '' or text, '^(%d+) (%d+) (%d+) (%d+)()')
  if not at then
    require('lib.corrupt')(key, text)
  end
  rollover = rollover ~= '0' and rollover + 0 or nil
  local split = {
    expiresAt = expiresAt + 0,
    limit = limit + 0,
    rolled = rolled ~= '0' and rolled + 0 or nil,
    rollover = rollover,
    paid = rollover or 0,
  }
  if at <= #text then
    local credits, overage, top = match(text, '^ (%d+) (%d+)( %d+ %d+ %d+)$', at)
    split.top = top or require('lib.corrupt')(key, text)
    split.credits, split.overage = credits ~= '0' and credits + 0 or nil, overage ~= '0' and overage + 0 or nil
    split.paid = split.paid + credits + overage
  end
  return split
end

-- Takes the cell's keys from `key` on, and returns the next. The split is at KEYS[at], and its draws follow.
function splits.open(cell, key, onlyReads)
  local op, split, settled = cell.op, splits.read(KEYS[key]), cell.value - (cell.held or 0)
  if cell.missing and split.paid > 0 then
    -- The value was evicted, or reset by a release that knows no split. Either way the packs get nothing back.
    split = { paid = 0 }
    if not onlyReads then
      require('lib.write')('UNLINK', KEYS[key], KEYS[key + 1])
    end
  end
  -- A definition without credit may have given back more than the allowance paid. The next write unwinds the rest.
  cell.split, split.at, split.settled = split, key, settled > split.paid and settled or split.paid
  if op.rollover and not split.expiresAt then
    split.rolled = require('lib.rollover')(op, key + 4)
  end
  if op.credits or split.credits then
    require('lib.wallet').open(cell, split, key + 2, onlyReads)
  end
  return key + (op.before and 7 or 4)
end

-- Called as the cell is saved. Returns what rollover, packs and overage paid of the change, as text, if anything.
function splits.follow(cell, endsAt, as)
  local split, limit, value = cell.split, cell.op.limit, cell.value
  local isCovered = split.rolled == split.rollover and value >= split.settled and value - split.paid <= limit
  if isCovered and split.limit == limit and not (cell.held or split.wallet) then
    split.settled = value
    return nil
  end
  -- The sweep of lapsed holds is no part of the charge that meets them, but its intent is.
  local isCharge = call.job.verb == 'charge' and (not as or call.job.phase == 'prepare')
  return require('lib.spending').follow(cell, endsAt, isCharge)
end

-- For a period that turns out to have had no charge, so its limit and what rolls over are still open.
function splits.remove(split)
  require('lib.write')('UNLINK', KEYS[split.at])
  split.expiresAt, split.limit = nil, nil
end

return splits
