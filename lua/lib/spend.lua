-- What `charge`, `clamp` and `refuse` share. `allow(opened, copies)` says how many copies go through.
local account = require('lib.account')
local apply = require('lib.cell').apply
local call = require('lib.call')

local function take(job, cell, copies)
  local op = cell.op
  local cost = op.cost * copies
  if job.verb == 'clamp' and cost < 0 then
    cost = -math.max(0, math.min(-cost, op.rule.room(cell, op)))
  end
  if op.hold then
    require('lib.holds').add(cell, job.ticket, cost, call.now + op.hold)
  end
  if op.note then
    require('lib.notes').write(cell.noteKey, op, { cost = cost, lapsesAt = call.now + op.hold })
  end
  local moved = apply(cell, cost)
  if moved ~= op.cost * copies then
    cell.applied = moved
  end
end

return function(job, allow)
  local opened = account.open(job)
  local record = job.recordTtl and require('lib.record').find(job)
  if record then
    return require('lib.record').replay(job, record, opened)
  end
  local passed = allow(opened, job.copies)
  for index = 1, passed > 0 and #opened or 0 do
    local cell = opened[index]
    if not cell.verdict and (cell.op.cost ~= 0 or cell.op.hold) then
      take(job, cell, passed)
    end
  end
  if passed > 0 and job.recordTtl then
    local first = opened[1]
    local value, applied = first and first.value or 0, first and not first.verdict and (first.applied or first.op.cost)
    local facts = { value = string.format('%d', value), applied = string.format('%d', applied or 0) }
    require('lib.record').remember(job, facts)
  end
  if passed > 0 and passed < job.copies then
    -- The copies that passed are charged, so the job can no longer be sent again.
    call.taking = true
    account.judge(opened, 1)
    call.taking = false
  end
  for index = 1, #opened do
    local cell = opened[index]
    local isRefused = cell.verdict and not cell.op.closed
    if isRefused and cell.verdict == 'short' and cell.op.marks then
      require('lib.books').refused(cell)
    end
    if isRefused and cell.block then
      require('lib.blocks').strike(cell)
    end
  end
  return passed, opened
end
