-- Adds each cost to the allowance of the current window. A negative one takes a grant back.
local adjust = require('lib.adjust')
local cells = require('lib.cell')
local MAX = require('lib.integer').MAX

local function grant(cell)
  local granted = math.min((cell.granted or 0) + cell.op.cost, MAX)
  if granted > 0 then
    -- A grant needs a window to last for, and a charge of nothing starts one.
    cells.move(cell, 0)
  end
  cell.granted = granted > 0 and granted or nil
  return true
end

return function(job)
  return adjust(job, grant)
end
