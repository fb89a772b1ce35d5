-- Gives each estimate back, also one that stands. If the lapse has done that, it only rules out a late settlement.
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

return function(job)
  local entries, standing = reservation.look(job)
  if not standing then
    return require('status').CLOSED
  end
  local opened, record = reservation.open(job, entries, standing)
  local isLate = standing == reservation.LATE
  for _, entry in ipairs(entries) do
    isLate = isLate and not entry.kept
  end
  for index, cell in ipairs(opened) do
    local entry = entries[index]
    if entry.hold then
      holds.remove(cell, entry.hold)
    end
    if entry.hold or entry.kept and reservation.hasLapsed(entry) and not cell.missing then
      cells.apply(cell, -entry.cost, cell.op.chargedAt)
    end
    entry.by = job.by or isLate and 'lapse' or 'cancel'
    reservation.note(cell, entry)
  end
  if record then
    require('lib.record').forget(job, record)
  end
  return isLate and require('status').LATE or 1, opened
end
