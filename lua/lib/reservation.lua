-- What the verbs on a reservation share. Twin of memory/src/reservation.ts.
--
-- An entry is what is known of one operation: its `hold` if that is open, its estimate as `cost`, `lapsesAt`, whether
-- the estimate was `kept`, and how it ended as `by`. No entry decides for the others.
local account = require('lib.account')
local call = require('lib.call')
local holds = require('lib.holds')

local reservation = {}

-- A counter's holds that were evicted cannot be told from those that were closed, so neither answer would be true.
local function checkLoss(job, op, key)
  local marker = op.rule.signed and holds.find(KEYS[key + 1], op, 'lost', 0)
  local cell = op.rule.signed and not marker and require('lib.cell').read(KEYS[key], op)
  if cell and (cell.held or 0) > 0 and cell.heldUntil > call.now and redis.call('EXISTS', KEYS[key + 1]) == 0 then
    account.open(job)
    marker = { at = cell.heldUntil }
  end
  if marker and op.chargedAt + op.span <= marker.at then
    error({ require('status').FAILED, { lost = KEYS[key + 1] } })
  end
end

local function look(job, op, key)
  local holdsKey, noteKey = KEYS[key + 1], KEYS[key + op.width - 1]
  local hold = holds.find(holdsKey, op, job.ticket, op.cost)
  if hold and hold.amount > 0 and not (op.within or job.role or job.label or job.verb == 'amend') then
    return { hold = hold, cost = op.cost, lapsesAt = hold.at }
  end
  local note = require('lib.notes').read(noteKey)
  local entry = note or { cost = op.cost, lapsesAt = op.chargedAt + op.span }
  entry.noted = note or op.within or job.role
  if not hold and entry.cost ~= op.cost then
    hold = holds.find(holdsKey, op, job.ticket, entry.cost)
  elseif not (hold or note) then
    -- The decision was made, and its confirmation has yet to reach this slot.
    entry.hold = holds.find(holdsKey, op, '~' .. job.ticket, op.cost)
    entry.noted = entry.noted or entry.hold
  end
  if hold then
    entry.hold, entry.lapsesAt, entry.kept = hold, hold.at, entry.kept or hold.amount ~= entry.cost
  elseif not (entry.hold or entry.by) then
    entry.isKnown = note and op.within and call.now < entry.lapsesAt + op.within
    checkLoss(job, op, key)
  end
  return entry
end

-- Returns the entries, and 'open', 'late' (it has lapsed, and can still be settled) or nothing.
-- A reservation id comes from outside, so nothing in it is acted on until its ticket is found.
function reservation.look(job)
  local entries, key, state = {}, job.key, nil
  for index = 1, job.size do
    local op = job.ops[index]
    local entry = look(job, op, key)
    if entry.by then
      local ending = { by = entry.by, memo = entry.memo, uncollected = entry.uncollected, amendedBy = entry.amendedBy }
      error({ require('status').ENDED, ending })
    elseif entry.hold or entry.isKnown and call.now < entry.lapsesAt then
      state = 'open'
    elseif entry.isKnown then
      state = state or 'late'
    end
    entries[index], key = entry, key + op.width
  end
  return entries, state
end

-- Reads the cells of the entries and the idempotency record, and concludes any proposal that is due.
function reservation.open(job, entries)
  local opened = account.open(job)
  local record = job.recordTtl and require('lib.record').find(job)
  for index = 1, #opened do
    local cell, entry = opened[index], entries[index]
    if not cell.held then
      entry.hold = nil
    end
    if entry.proposal and require('lib.proposal').isDue(job, entry.proposal.id) then
      require('lib.proposal').conclude(job, cell, entry)
    end
    cell.amendedBy = entry.amendedBy
  end
  return opened, record
end

function reservation.note(cell, entry)
  if entry.noted then
    require('lib.notes').write(cell.noteKey, cell.op, entry)
  end
end

-- Whether an entry without a hold has had its estimate back, as opposed to having been reset.
function reservation.hasLapsed(entry)
  return not entry.hold and call.now >= entry.lapsesAt
end

-- What a verb returns for a reservation that is not open here. Across slots, a step whose keys were reset leaves it to
-- the next, and passes on which amendment was made last.
function reservation.closed(job, entries)
  local status, entry = require('status'), entries[1]
  if not job.role then
    return status.CLOSED
  end
  local isMade = entry.proposal and entry.proposal.id == job.amendedBy
  local note = { amendedBy = isMade and job.amendedBy or entry.amendedBy }
  return reservation.hasLapsed(entry) and status.OVER or status.ABSENT, nil, note
end

return reservation
