-- What the verbs on a reservation share. Twin of memory/src/reservation.ts.
--
-- An entry is what is known of one operation: its `hold` if that is open, its estimate as `cost`, `lapsesAt`, whether
-- the estimate was `kept`, and how it ended as `by`. Without a hold it `isKnown` while it can still be settled.
-- No entry decides for the others.
local account = require('lib.account')
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')

-- How a reservation that has not ended stands. The best that any entry knows is that of all.
local LATE, OPEN = 1, 2

local reservation = { LATE = LATE, OPEN = OPEN }

-- A counter's holds that were evicted cannot be told from those that were closed, so neither answer would be true.
local function checkLoss(job, op, key)
  local marker = op.rule.signed and holds.find(KEYS[key + 1], op, 'lost', 0)
  local cell = op.rule.signed and not marker and cells.read(KEYS[key], op)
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
  local hold, trace = holds.find(holdsKey, op, job.ticket, op.cost)
  if hold and hold.amount > 0 and not (op.within or job.phase or job.known or job.label or job.verb == 'amend') then
    return { hold = hold, cost = op.cost, lapsesAt = hold.at }
  end
  local note = require('lib.notes').read(noteKey)
  local entry = note or { cost = op.cost, lapsesAt = op.chargedAt + op.span }
  if not hold and entry.cost ~= op.cost then
    hold, trace = holds.find(holdsKey, op, job.ticket, entry.cost)
  elseif not (hold or trace or note) then
    -- In format 1, a hold across slots may still have the ticket that it was first taken with.
    entry.hold = holds.find(holdsKey, op, '~' .. job.ticket, op.cost)
  end
  trace = not (op.within or op.rule.isSlot) and trace and call.now < trace.at + holds.LATE and trace
  entry.noted, entry.isTraced = note or op.within or trace or entry.hold, trace
  local found = hold or trace
  if found then
    entry.hold, entry.lapsesAt, entry.kept = hold, found.at, entry.kept or found.amount ~= entry.cost
    entry.isKnown = not hold
  elseif not (entry.hold or entry.by) then
    entry.isKnown = note and op.within and call.now < entry.lapsesAt + op.within
    checkLoss(job, op, key)
  end
  return entry
end

-- Returns the entries, and how the reservation stands if it can be settled.
-- A reservation id comes from outside, so nothing in it is acted on until its ticket is found.
function reservation.look(job)
  local entries, key, standing = {}, job.key, job.known or job.size == 0 and OPEN or 0
  for index = 1, job.size do
    local op = job.ops[index]
    local entry = look(job, op, key)
    if entry.by then
      error({ require('status').ENDED, { by = entry.by, memo = entry.memo, amendedBy = entry.amendedBy } })
    elseif entry.proposal and job.phase == 'prepare' and not job.known then
      -- Only the deciding slot knows what became of it, so this step has to be told.
      return entries, nil
    elseif entry.hold or entry.isKnown then
      standing = math.max(standing, (entry.hold or call.now < entry.lapsesAt) and OPEN or LATE)
    end
    entries[index], key = entry, key + op.width
  end
  return entries, standing > 0 and standing or nil
end

-- Reads the cells of the entries, and the idempotency record.
function reservation.open(job, entries, standing)
  local opened = account.open(job)
  for index = 1, #opened do
    local cell, entry = opened[index], entries[index]
    if entry.hold and not cell.held then
      -- Its value was cleared, and what is left in the set will become a trace.
      entry.hold, entry.noted, entry.isTraced = nil, true, true
    end
    if entry.proposal then
      require('lib.proposal')(job, cell, entry)
    end
    cell.standing, cell.amendedBy = job.phase and standing, entry.amendedBy
  end
  return opened, job.recordTtl and require('lib.record').find(job)
end

function reservation.note(cell, entry)
  if entry.noted then
    require('lib.notes').write(cell.noteKey, cell.op, entry)
  end
end

-- Whether an entry without a hold has lapsed, as opposed to having been reset.
function reservation.hasLapsed(entry)
  return not entry.hold and call.now >= entry.lapsesAt
end

-- Stops a job that would pay for an order twice, or for stock that has been sold since its lapse. `costOf(op, entry)`
-- is what the entry is to cost. The client ends such a reservation with a cancel.
function reservation.checkPayable(job, opened, entries, record, costOf)
  if job.phase == 'apply' then
    return
  elseif record and require('lib.record').isPaidByAnother(job, record) then
    error({ require('status').BARRED, { by = 'settle' } })
  end
  for index, cell in ipairs(opened) do
    local op, entry = cell.op, entries[index]
    local cost = op.rule.signed and reservation.hasLapsed(entry) and not entry.kept and costOf(op, entry) or 0
    -- What it costs beyond its estimate is taken as far as it goes, as it would have been in time.
    local needed = math.min(cost, entry.cost)
    if needed > 0 and needed > op.rule.room(cell, op, call.now) or cost > 0 and op.mustExist and cell.missing then
      error({ require('status').BARRED, { by = 'lapse' } })
    end
  end
end

return reservation
