-- A fixed window with rollover, packs or overage, which lua/lib/split.lua has read.
-- Twin of core's algorithms/credit.ts.
local MAX = require('lib.integer').MAX
local usage = require('lib.usage')

local credit = { move = usage.move, expiry = require('rules.fixed').expiry, sharesKey = true, hasSplit = true }

local function capped(amount, op)
  return (amount < MAX or op.limit > MAX or (op.overage or 0) > MAX) and amount or MAX
end

function credit.capacity(cell, op)
  local split = cell.split
  local packs = (split.credits or 0) + (split.inPacks or 0)
  return capped((split.rolled or 0) + usage.allowance(cell, op) + packs + (op.overage or 0), op)
end

-- What is left of the period's own sources: all but the packs.
function credit.ownRoom(cell, op, allowance)
  local split = cell.split
  local rollover, overage = split.rollover or 0, split.overage or 0
  local spent = cell.value - (cell.held or 0) - rollover - (split.credits or 0) - overage
  local allowed, beyond = allowance - (spent > 0 and spent or 0), (op.overage or 0) - overage
  return (split.rolled or 0) - rollover + (allowed > 0 and allowed or 0) + (beyond > 0 and beyond or 0)
end

function credit.room(cell, op)
  local packs = (cell.split.inPacks or 0) - (cell.split.claimed or 0)
  return capped(credit.ownRoom(cell, op, usage.allowance(cell, op)) + packs, op) - (cell.held or 0)
end

return credit
