-- Format 1 may have a `proposal` in an entry's note: an amendment that was under way, with a hold for its growth and
-- the entry's own hold made to last for either end. This leaves the entry as the amendment would have it if that was
-- made, and otherwise as it was before.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')

return function(job, cell, entry)
  local op, proposed, hold = cell.op, entry.proposal, entry.hold
  local cover = cell.held and holds.find(cell.holdsKey, op, string.format('~%d', proposed.id), proposed.growth + 0)
  local counted = ((hold or entry.kept) and entry.cost or 0) + (cover and cover.amount or 0)
  entry.lapsesAt = proposed.wasToLapseAt
  if proposed.id == job.amendedBy then
    entry.cost, entry.lapsesAt = proposed.cost + 0, proposed.lapsesAt
  end
  if cover then
    holds.remove(cell, cover)
  end
  if hold then
    holds.remove(cell, hold)
  end
  entry.hold = (hold or cover) and entry.lapsesAt > call.now and { amount = entry.kept and 0 or entry.cost }
  if entry.hold then
    entry.hold.member = holds.add(cell, job.ticket, entry.hold.amount, entry.lapsesAt)
  end
  cells.apply(cell, ((entry.hold or entry.kept) and entry.cost or 0) - counted, op.chargedAt)
end
