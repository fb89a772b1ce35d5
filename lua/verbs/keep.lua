-- Makes each estimate stand. The reservation stays open, but has nothing to give back when it lapses.
-- After the lapse it takes the estimates afresh, if every counter can give them.
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

local function estimateOf(op, entry)
  return op.actual or entry.cost
end

return function(job)
  local entries, standing = reservation.look(job)
  if not standing then
    return require('status').CLOSED
  end
  local opened, record = reservation.open(job, entries, standing)
  reservation.checkPayable(job, opened, entries, record, estimateOf)
  for index, cell in ipairs(opened) do
    local op, entry = cell.op, entries[index]
    if entry.hold then
      holds.replace(cell, entry.hold, job.ticket, 0, entry.lapsesAt)
      cells.apply(cell, estimateOf(op, entry) - entry.cost, op.chargedAt)
    elseif reservation.hasLapsed(entry) and not entry.kept then
      cells.apply(cell, estimateOf(op, entry), op.chargedAt)
      entry.noted, entry.isTraced = true, true
    end
    entry.kept = true
    reservation.note(cell, entry)
  end
  if job.recordTtl then
    require('lib.record').pay(job, record, standing == reservation.LATE)
  end
  return 1, opened
end
