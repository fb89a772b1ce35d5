-- Gives each hold a new size, a new end or both, if all that grow have room. For its phases, see lib/proposal.lua.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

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
  entry.cost, entry.lapsesAt, entry.amendedBy = cost, lapsesAt, job.amendment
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

return function(job)
  local entries, state = reservation.look(job)
  if state ~= 'open' and job.role ~= 'follower' then
    return reservation.closed(job, entries)
  end
  local opened, record = reservation.open(job, entries)
  local kept = false
  for _, entry in ipairs(entries) do
    kept = kept or entry.kept
  end
  if job.phase == 'propose' and reservation.hasLapsed(entries[1]) then
    return require('status').CLOSED
  elseif job.phase ~= 'conclude' then
    local fits = allFit(opened, entries)
    if job.phase == 'ask' or not fits then
      return fits and 1 or 0, opened
    end
    local change = job.phase == 'propose' and require('lib.proposal').make or resize
    for index, cell in ipairs(opened) do
      local op, entry = cell.op, entries[index]
      local lapsesAt = job.extends and call.now + op.hold or entry.lapsesAt
      change(job, cell, entry, op.actual or entry.cost, lapsesAt, growthOf(op, entry))
    end
  end
  if record and job.extends and not kept then
    require('lib.record').renew(job, record)
  end
  return 1, opened
end
