-- Stores each cost as the value. As `create`, it does so only if none of the keys exists.
local adjust = require('lib.adjust')
local MAX = require('lib.integer').MAX

local function set(cell, job)
  cell.value = math.max(cell.op.cost - (job.includesHeld and cell.held or 0), -MAX)
  return true
end

local function areMissing(opened)
  for _, cell in ipairs(opened) do
    if not cell.missing then
      return false
    end
  end
  return #opened > 0
end

return function(job)
  return adjust(job, set, job.verb == 'create' and areMissing)
end
