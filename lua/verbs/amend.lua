-- Gives each hold a new size, a new end or both, if all that grow have room. For its phases, see lib/proposal.lua.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')
local status = require('status')

-- An entry whose key was reset holds nothing, so a new size is all growth.
local function growthOf(op, entry)
  return op.actual and op.actual - (entry.hold and entry.cost or 0) or 0
end

-- Growth counts from when the reservation was made, so it must not escape a window that has moved on since.
local function hasRoom(cell, growth)
  local op = cell.op
  local rule = op.rule
  local hasMovedOn = rule.readsPrevious and call.now >= op.stop
    or rule.hasEntries and call.now > op.chargedAt
    or rule.book and not rule.hasEntries and op.chargedAt < (cell.startedAt or math.huge)
  return not (hasMovedOn or op.mustExist and cell.missing) and growth <= rule.room(cell, op, call.now)
end

-- A step that only asks may meet an open proposal. Its size is in doubt then, so a later phase judges it.
local function allFit(opened, entries)
  for index, cell in ipairs(opened) do
    local growth = growthOf(cell.op, entries[index])
    if growth > 0 and not (entries[index].proposal or hasRoom(cell, growth)) then
      return false
    end
  end
  return true
end

local function resize(job, cell, entry, cost, lapsesAt, growth)
  entry.cost, entry.lapsesAt, entry.amendedBy = cost, lapsesAt, job.amendment or entry.amendedBy
  cell.amendedBy = entry.amendedBy
  if entry.hold then
    holds.replace(cell, entry.hold, job.ticket, entry.kept and 0 or cost, lapsesAt)
  elseif growth > 0 and lapsesAt > call.now then
    entry.kept = false
    holds.add(cell, job.ticket, cost, lapsesAt)
  else
    growth = 0
  end
  cells.apply(cell, growth, cell.op.chargedAt)
  entry.noted = entry.noted or cost ~= cell.op.cost or job.label or not entry.hold
  reservation.note(cell, entry)
end

local function anyKept(entries)
  for _, entry in ipairs(entries) do
    if entry.kept then
      return true
    end
  end
  return false
end

-- The record was made to last for either end, as the holds were.
local function conclude(job, entries)
  if not entries[1].proposal then
    return status.DONE
  end
  local opened, record = reservation.open(job, entries)
  if record and not (entries[1].proposal or anyKept(entries)) then
    require('lib.record').endBy(job, record, entries[1].lapsesAt)
  end
  return 1, opened
end

return function(job)
  local entries, state = reservation.look(job)
  if job.phase == 'conclude' then
    return conclude(job, entries)
  elseif state ~= 'open' and job.role ~= 'follower' then
    return reservation.closed(job, entries)
  end
  local opened, record = reservation.open(job, entries)
  local follows = job.role == 'follower'
  if follows and entries[1] and entries[1].proposal then
    return status.BUSY
  elseif follows and entries[1] and reservation.hasLapsed(entries[1]) then
    return status.CLOSED
  end
  local fits, kept = allFit(opened, entries), anyKept(entries)
  if job.phase == 'ask' or not fits then
    return fits and 1 or 0, opened
  end
  local change = job.phase == 'propose' and require('lib.proposal').make or resize
  for index, cell in ipairs(opened) do
    local op, entry = cell.op, entries[index]
    local lapsesAt = job.extends and call.now + op.hold or entry.lapsesAt
    change(job, cell, entry, op.actual or entry.cost, lapsesAt, growthOf(op, entry))
  end
  -- A follower does not know how the reservation stands, so it must not shorten the record.
  if record and job.extends and not kept then
    require('lib.record')[follows and 'extend' or 'renew'](job, record)
  end
  return 1, opened
end
