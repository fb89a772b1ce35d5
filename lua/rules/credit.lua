-- A fixed window with rollover, packs or overage, which lua/lib/split.lua has read.
-- Twin of core's algorithms/credit.ts.
local MAX = require('lib.integer').MAX
local usage = require('lib.usage')

local credit = {
  move = usage.move,
  expiry = require('rules.fixed').expiry,
  sharesKey = true,
  hasSplit = true,
  -- This makes room, since a table that grows is copied each time.
  room = nil,
}

local function capped(amount, op)
  return (amount < MAX or op.limit > MAX or (op.overage or 0) > MAX) and amount or MAX
end

function credit.capacity(cell, op)
  local split = cell.split
  local packs = (split.credits or 0) + (split.inPacks or 0)
  return capped((split.rolled or 0) + usage.allowance(cell, op) + packs + (op.overage or 0), op)
end

-- What is left of all four sources for the period, less its holds.
-- With an `allowance`, it is that of all but the packs.
function credit.room(cell, op, _, allowance)
  local split, held = cell.split, cell.held or 0
  local spent, beyond = cell.value - held - split.paid, (op.overage or 0) - (split.overage or 0)
  local allowed = (allowance or usage.allowance(cell, op)) - (spent > 0 and spent or 0)
  local packs = not allowance and split.inPacks and split.inPacks - (split.claimed or 0) or 0
  local left = (split.rolled or 0)
    - (split.rollover or 0)
    + (allowed > 0 and allowed or 0)
    + packs
    + (beyond > 0 and beyond or 0)
  return (left < MAX and left or capped(left, op)) - held
end

return credit
