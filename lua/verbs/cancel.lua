-- Gives each estimate back. After the lapse it only rules out a late settlement.
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

return function(job)
  local entries, state = reservation.look(job)
  if not (state or job.role == 'follower') then
    return reservation.closed(job, entries)
  end
  local opened, record = reservation.open(job, entries)
  for index, cell in ipairs(opened) do
    local entry = entries[index]
    if entry.hold then
      holds.remove(cell, entry.hold)
      cells.apply(cell, -entry.cost, cell.op.chargedAt)
    end
    entry.by = state == 'late' and 'lapse' or 'cancel'
    reservation.note(cell, entry)
  end
  if state == 'late' then
    return require('status').ENDED, nil, { by = 'lapse', amendedBy = entries[1].amendedBy }
  elseif record then
    require('lib.record').forget(job, record)
  end
  return 1, opened
end
