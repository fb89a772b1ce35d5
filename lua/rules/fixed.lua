-- One count for each window.
local usage = require('lib.usage')

local fixed = { capacity = usage.allowance, move = usage.move }

function fixed.room(cell, op)
  return usage.allowance(cell, op) - cell.value
end

function fixed.expiry(_, op)
  return op.stop
end

return fixed
