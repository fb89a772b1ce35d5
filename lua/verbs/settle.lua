-- Replaces each estimate by the real cost. After the lapse it takes that cost afresh, if every counter can give it.
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

-- What is still to be charged for an entry. One whose key was reset while it was open has nothing to settle.
local function owed(op, entry)
  local actual = op.actual or entry.cost
  if entry.hold then
    return actual - entry.cost
  end
  return reservation.hasLapsed(entry) and actual - (entry.kept and entry.cost or 0) or 0
end

return function(job)
  local entries, standing = reservation.look(job)
  if not standing then
    return require('status').CLOSED
  end
  local opened, record = reservation.open(job, entries, standing)
  reservation.checkPayable(job, opened, entries, record, owed)
  for index, cell in ipairs(opened) do
    local op, entry = cell.op, entries[index]
    local cost = (entry.hold or not (op.mustExist and cell.missing)) and owed(op, entry) or 0
    if entry.hold then
      holds.remove(cell, entry.hold)
    end
    -- Its caller has been told what the counter could give, so it takes no more than its intent did.
    op.lower = job.phase == 'apply' and math.max(op.lower, cell.value) or op.lower
    local moved = (entry.hold or cost ~= 0) and cells.apply(cell, cost, op.chargedAt) or 0
    if op.rule.signed and cost > moved and cost > 0 then
      cell.uncollected = cost - moved
    end
    entry.by = 'settle'
    reservation.note(cell, entry)
  end
  local isLate = standing == reservation.LATE
  if job.recordTtl then
    require('lib.record').pay(job, record, isLate)
  end
  return isLate and require('status').LATE or 1, opened
end
