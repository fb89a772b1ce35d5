-- `limit` tokens come back in each window, evenly. The value is the tokens that are out, and `part` is the
-- progress towards the next one, in units of 1 / window length.
local MAX = require('lib.integer').MAX
local muldiv = require('lib.muldiv')
local usage = require('lib.usage')

local LONGEST = 36500 * 86400000

local bucket = { storesExpiry = true }

function bucket.capacity(_, op)
  return (op.limit == 0 or op.limit > MAX) and op.limit or op.burst or op.limit
end

function bucket.move(cell, op, cost)
  local moved = usage.move(cell, op, cost)
  if cell.value == 0 then
    cell.part = 0
  end
  return moved
end

function bucket.refill(cell, op, now)
  local since = cell.refilledAt or now
  local whole, remainder = muldiv(math.max(0, now - since), math.min(op.limit, MAX), op.length)
  local part = (cell.part or 0) + remainder
  cell.part, cell.refilledAt = math.fmod(part, op.length), math.max(since, now)
  bucket.move(cell, op, -whole - math.floor(part / op.length))
end

function bucket.room(cell, op)
  return bucket.capacity(cell, op) - cell.value
end

function bucket.expiry(cell, op)
  local rate = math.max(math.min(op.limit, MAX), 1)
  return cell.refilledAt + math.min(math.ceil(cell.value * op.length / rate), LONGEST)
end

return bucket
