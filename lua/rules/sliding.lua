-- This window's count, plus the previous one's weighted by its overlap and rounded up.
--
-- That estimate can be one call too high, which would refuse an even caller of a small limit. So a charge notes its
-- time if an equal one would be refused after its share of the window, and a call that has waited so long is let off
-- its cost. The time is stored as `refilledAt`, since every release of this format reads that field.
local muldiv = require('lib.muldiv')
local usage = require('lib.usage')

-- With room for this many calls, the estimate is too high by less than 4% of the limit.
local MANY = 50

local sliding = { capacity = usage.allowance, move = usage.move, readsPrevious = true, sharesKey = true }

local function isLarge(op)
  return op.cost <= op.limit and op.limit < MANY * op.cost
end

local function shareOf(op)
  return math.ceil(op.length / math.floor(op.limit / op.cost))
end

local function weigh(count, overlap, length)
  local whole, remainder = muldiv(count, overlap, length)
  return remainder > 0 and whole + 1 or whole
end

function sliding.room(cell, op, now)
  local carried = weigh(cell.previous.value, op.stop > now and op.stop - now or 0, op.length)
  local room = usage.room(cell, op) - carried
  local last = cell.value == 0 and cell.previous.refilledAt or cell.refilledAt
  local isInDoubt = last and room >= 0 and room < op.cost and room + carried >= op.cost and not op.chargedAt
  return isInDoubt and isLarge(op) and last + shareOf(op) <= now and op.cost or room
end

function sliding.charged(cell, op, now)
  cell.refilledAt = nil
  if isLarge(op) and cell.value + cell.previous.value + op.cost > op.limit then
    local room, count, overlap = usage.room(cell, op), cell.previous.value, op.stop - now - shareOf(op)
    if overlap <= 0 then
      room, count, overlap = op.limit, cell.value, overlap + op.length
    end
    local carried = weigh(count, overlap, op.length)
    cell.refilledAt = room - carried < op.cost and now or nil
  end
end

function sliding.expiry(_, op)
  return 2 * op.stop - op.start
end

return sliding
