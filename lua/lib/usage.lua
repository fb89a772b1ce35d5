-- What the rules of all limits share.
local MAX = require('lib.integer').MAX

local usage = {}

-- A limit above MAX stands for no limit.
function usage.allowance(cell, op)
  return op.limit > MAX and op.limit or math.min(op.limit + (cell.granted or 0), MAX)
end

-- Usage may pass the limit, when a reservation is settled high, but it never falls below zero.
function usage.move(cell, _, cost)
  local before = cell.value
  cell.value = math.max(0, math.min(before + cost, MAX))
  return cell.value - before
end

return usage
