-- Gives each cost back, and frees the idempotency key. A charge that was `unheard` stands, and the job is closed, if a
-- retry has heard its answer or what it added has been spent.
local account = require('lib.account')
local cells = require('lib.cell')
local holds = require('lib.holds')

local function stands(job, opened, record)
  for _, cell in ipairs(opened) do
    if cell.op.cost < 0 and cell.value + cell.op.cost < cell.op.lower then
      return true
    end
  end
  return job.recordTtl and not (require('lib.record').isUnheard(record) and record.ticket == job.ticket)
end

-- An operation that `opened` its window takes that back too.
local function undo(cell, ticket)
  local op = cell.op
  local hold = op.hold and cell.held and holds.find(cell.holdsKey, op, ticket, op.cost)
  if hold then
    holds.remove(cell, hold)
  elseif cell.missing or op.hold then
    return
  end
  cell.applied = cells.move(cell, -op.cost, op.chargedAt)
  if op.opened and cell.value == 0 and not cell.granted then
    cell.startedAt = nil
  end
  cells.save(cell)
end

return function(job)
  local opened = account.open(job)
  local record = job.recordTtl and require('lib.record').find(job)
  if job.unheard and job.phase ~= 'apply' and stands(job, opened, record) then
    return require('status').CLOSED
  end
  for _, cell in ipairs(opened) do
    if (cell.op.expects or cell.value) ~= cell.value then
      return require('status').CLOSED
    end
  end
  for _, cell in ipairs(opened) do
    undo(cell, job.ticket)
  end
  if record then
    require('lib.record').forget(job, record)
  end
  return 1, opened
end
