-- Makes each estimate stand. The reservation stays open, but has nothing to give back when it lapses.
-- While it can be settled late, limits take their estimates afresh. Stock may have been sold since, so it cannot.
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

local function hasStock(job)
  for _, op in ipairs(job.ops) do
    if op.rule.signed then
      return true
    end
  end
  return false
end

return function(job)
  local entries, state = reservation.look(job)
  if not (state == 'open' or state == 'late' and not hasStock(job) or job.role == 'follower') then
    return reservation.closed(job, entries)
  end
  local opened, record = reservation.open(job, entries)
  for index, cell in ipairs(opened) do
    local op, entry = cell.op, entries[index]
    if entry.hold then
      holds.replace(cell, entry.hold, job.ticket, 0, entry.lapsesAt)
      cells.apply(cell, (op.actual or entry.cost) - entry.cost, op.chargedAt)
    elseif reservation.hasLapsed(entry) and not entry.kept then
      cells.apply(cell, entry.cost, op.chargedAt)
    end
    entry.kept = true
    reservation.note(cell, entry)
  end
  if record then
    require('lib.record').extend(job, record)
  elseif job.recordTtl and job.facts then
    require('lib.record').remember(job, job.facts)
  end
  return 1, opened
end
