-- A value between `op.lower` and `op.limit`. A cost is taken from it, so a negative cost adds.
local MAX = require('lib.integer').MAX

local counter = { signed = true, sharesKey = true, isWhole = true }

local function aboveLower(cell, op)
  return cell.value - (op.lower > -MAX and op.lower or -MAX)
end

-- Only the bound ahead counts, so a value stranded past a moved bound can still come back.
-- An addition leaves room for what is held or on its way, so that it still fits when it comes.
function counter.room(cell, op)
  return op.cost < 0 and (op.limit < MAX and op.limit or MAX) - cell.value - (cell.held or 0) - (cell.incoming or 0)
    or aboveLower(cell, op)
end

-- Takes as far as `lower`. `upper` is for `room` alone, so that what was taken comes back whole.
function counter.move(cell, op, cost)
  local wanted, room = cost < 0 and -cost or cost, cost < 0 and MAX - cell.value or aboveLower(cell, op)
  local size = room >= wanted and wanted or room > 0 and room or 0
  local moved = cost < 0 and 0 - size or size
  cell.value = cell.value - moved
  return moved
end

-- Without a window a counter has no expiry of the limiter's making, only the `ttl` that it was made with.
function counter.expiry(_, op)
  return op.stop <= MAX and op.stop or nil
end

return counter
