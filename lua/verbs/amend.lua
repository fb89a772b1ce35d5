-- Gives each hold a new size, a new end or both, if all that grow have room.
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
  return not (hasMovedOn or op.banned or op.mustExist and cell.missing) and growth <= rule.room(cell, op, call.now)
end

local function allFit(opened, entries)
  for index, cell in ipairs(opened) do
    local growth = growthOf(cell.op, entries[index])
    if growth > 0 and not hasRoom(cell, growth) then
      return false
    end
  end
  return true
end

-- Across slots, one entry may lapse a moment before the others.
local function isOpen(entries, standing)
  for _, entry in ipairs(entries) do
    if entry.isKnown and reservation.hasLapsed(entry) then
      return false
    end
  end
  return standing == reservation.OPEN
end

local function resize(job, cell, entry)
  local op = cell.op
  local growth = growthOf(op, entry)
  entry.cost, entry.lapsesAt = op.actual or entry.cost, job.extends and call.now + job.extends or entry.lapsesAt
  if entry.hold then
    holds.replace(cell, entry.hold, job.ticket, entry.kept and 0 or entry.cost, entry.lapsesAt)
  elseif growth > 0 and entry.lapsesAt > call.now then
    entry.kept = false
    holds.add(cell, job.ticket, entry.cost, entry.lapsesAt)
  else
    growth = 0
  end
  cells.apply(cell, growth, op.chargedAt)
  entry.noted = entry.noted or entry.cost ~= op.cost or job.label or not entry.hold
  reservation.note(cell, entry)
end

return function(job)
  local entries, standing = reservation.look(job)
  if not isOpen(entries, standing) then
    return require('status').CLOSED
  end
  local opened, record = reservation.open(job, entries, standing)
  if job.phase ~= 'apply' and not allFit(opened, entries) then
    return 0, opened
  end
  for index, cell in ipairs(opened) do
    resize(job, cell, entries[index])
  end
  if record and job.extends then
    require('lib.record').renew(job, record)
  end
  return 1, opened
end
