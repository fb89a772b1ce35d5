-- An amendment across slots is made by its leader, in one step. Each follower first takes it as a proposal, and holds
-- enough for either end: its hold lasts to the later of the two times, and a second hold covers its growth.
-- Any later step that knows the leader's last amendment concludes the proposal, so nothing rests on its process.
--
-- An entry's `proposal` has its `id`, the new `cost` and `lapsesAt`, the `growth`, and when the hold `wasToLapseAt`.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local notes = require('lib.notes')

local proposal = {}

local function coverOf(id)
  return string.format('~%d', id)
end

function proposal.make(job, cell, entry, cost, lapsesAt, growth)
  growth = math.max(0, growth)
  entry.proposal =
    { id = job.amendment, cost = cost, lapsesAt = lapsesAt, growth = growth, wasToLapseAt = entry.lapsesAt }
  entry.lapsesAt = math.max(entry.lapsesAt, lapsesAt)
  if entry.hold then
    holds.replace(cell, entry.hold, job.ticket, entry.hold.amount, entry.lapsesAt)
  end
  if growth > 0 then
    holds.add(cell, coverOf(job.amendment), growth, entry.lapsesAt)
  end
  cells.apply(cell, growth, cell.op.chargedAt)
  notes.write(cell.noteKey, cell.op, entry)
end

-- One that has not been made is dropped only by a job which knows that it never will be: the reservation has ended or
-- lapsed, the job has the turn to amend, or the proposal is its own.
function proposal.isDue(job, id)
  if id == job.amendedBy then
    return true
  elseif job.phase == 'conclude' then
    return not job.amendment or job.amendment == id
  end
  return not (job.verb == 'keep' or job.phase == 'ask' or job.phase == 'renew')
end

-- Leaves the entry as the amendment would have it, or as it was before.
function proposal.conclude(job, cell, entry)
  local op, proposed, hold = cell.op, entry.proposal, entry.hold
  local isMade = proposed.id == job.amendedBy
  local cover = cell.held and holds.find(cell.holdsKey, op, coverOf(proposed.id), proposed.growth)
  local stands = entry.kept and (hold or call.now >= entry.lapsesAt)
  local counted = ((hold or stands) and entry.cost or 0) + (cover and cover.amount or 0)
  entry.proposal, entry.lapsesAt = nil, proposed.wasToLapseAt
  if isMade then
    entry.amendedBy, entry.cost, entry.lapsesAt = proposed.id, proposed.cost, proposed.lapsesAt
  end
  if cover then
    holds.remove(cell, cover)
  end
  local holdsOn = (hold or isMade and cover) and entry.lapsesAt > call.now
  if holdsOn and hold then
    holds.replace(cell, hold, job.ticket, stands and 0 or entry.cost, entry.lapsesAt)
  elseif holdsOn then
    entry.kept = false
    holds.add(cell, job.ticket, entry.cost, entry.lapsesAt)
  elseif hold then
    holds.remove(cell, hold)
  end
  entry.hold = holdsOn and holds.find(cell.holdsKey, op, job.ticket, entry.cost)
  cells.apply(cell, ((holdsOn or stands) and entry.cost or 0) - counted, op.chargedAt)
  notes.write(cell.noteKey, op, entry)
end

return proposal
