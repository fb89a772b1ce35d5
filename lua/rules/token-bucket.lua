-- `limit` tokens come back in each window, evenly. The value is the tokens that are out, and `part` is the
-- progress towards the next one, in units of 1 / window length.
local MAX = require('lib.integer').MAX
local muldiv = require('lib.muldiv')
local usage = require('lib.usage')

-- 36,500 days.
local LONGEST = 3153600000000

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

function bucket.refresh(cell, op, now)
  local since, part = cell.refilledAt or now, cell.part or 0
  cell.refilledAt = since > now and since or now
  local whole, remainder = muldiv(cell.refilledAt - since, op.limit < MAX and op.limit or MAX, op.length)
  part = part + remainder
  cell.part = part % op.length
  bucket.move(cell, op, -whole - (part - cell.part) / op.length)
end

function bucket.room(cell, op)
  return bucket.capacity(cell, op) - cell.value
end

function bucket.expiry(cell, op, now)
  local rate = op.limit < 1 and 1 or op.limit > MAX and MAX or op.limit
  local untilFull = math.ceil((cell.value + 0.0) * op.length / rate)
  return (cell.refilledAt or now) + (untilFull < LONGEST and untilFull or LONGEST)
end

return bucket
