-- Stores each cost as the value. As `create`, it does so only if none of the keys exists.
local adjust = require('lib.adjust')
local MAX = require('lib.integer').MAX

local function set(cell, job)
  cell.value = math.max(cell.op.cost - (job.includesHeld and cell.held or 0), -MAX)
  return true
end

-- Across slots, something may have been added to a key between its intent and this.
local function create(cell)
  cell.value = math.min(cell.value + cell.op.cost, MAX)
  return true
end

local function areMissing(opened)
  for _, cell in ipairs(opened) do
    if not cell.missing then
      return false
    end
  end
  return true
end

return function(job)
  if job.verb == 'set' then
    return adjust(job, set)
  end
  return adjust(job, create, job.phase ~= 'apply' and areMissing)
end
