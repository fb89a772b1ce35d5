-- Replaces each estimate by the real cost. After the lapse it takes that cost afresh, if every counter can give it.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local reservation = require('lib.reservation')

-- What is still to be charged for an entry. One whose key was reset while it was open has nothing to settle.
local function owed(op, entry)
  local actual = op.actual or entry.cost
  if entry.hold then
    return actual - entry.cost
  end
  return reservation.hasLapsed(entry) and actual - (entry.kept and entry.cost or 0) or 0
end

local function canGive(opened, entries)
  for index, cell in ipairs(opened) do
    local op, cost = cell.op, owed(cell.op, entries[index])
    if op.rule.signed and cost > 0 and (cost > op.rule.room(cell, op, call.now) or op.mustExist and cell.missing) then
      return false
    end
  end
  return true
end

-- Across slots, room is held for what a late settlement is about to take. It goes back just before that is taken.
local function uncover(job, cell, cost)
  local cover = job.cover and cell.held and cost > 0 and holds.find(cell.holdsKey, cell.op, job.cover, cost)
  if cover then
    holds.remove(cell, cover)
    cells.move(cell, -cost, cell.op.chargedAt)
  end
end

-- A follower's step may be made by a copy of the call, or its reply lost, so its notes keep what the answer needs.
local function listUncollected(opened)
  local amounts, any = {}, false
  for index, cell in ipairs(opened) do
    amounts[index], any = string.format('%d', cell.uncollected or 0), any or cell.uncollected
  end
  return any and table.concat(amounts, ',')
end

return function(job)
  local entries, state = reservation.look(job)
  if not (state or job.role == 'follower') then
    return reservation.closed(job, entries)
  end
  local opened, record = reservation.open(job, entries)
  if job.late == 'ask' or state == 'late' and job.role == 'leader' and not job.late then
    for index, cell in ipairs(opened) do
      cell.estimate = owed(cell.op, entries[index])
    end
    return require('status').LAPSED, opened
  end
  local refused = job.late == 'refuse' or state == 'late' and not job.role and not canGive(opened, entries)
  for index = 1, #opened do
    local cell, entry = opened[index], entries[index]
    local op, cost = cell.op, owed(cell.op, entry)
    if entry.hold then
      holds.remove(cell, entry.hold)
      cost = refused and -entry.hold.amount or cost
    elseif refused or op.mustExist and cell.missing then
      cost = 0
    else
      uncover(job, cell, cost)
    end
    local moved = (entry.hold or cost ~= 0) and cells.apply(cell, cost, op.chargedAt) or 0
    if op.rule.signed and cost > moved and cost > 0 then
      cell.uncollected = cost - moved
    end
  end
  local uncollected = job.role == 'follower' and listUncollected(opened) or nil
  for index, entry in ipairs(entries) do
    entry.by, entry.uncollected = refused and 'lapse' or 'settle', uncollected
    reservation.note(opened[index], entry)
  end
  if refused then
    return require('status').ENDED, nil, { by = 'lapse' }
  elseif record then
    require('lib.record').extend(job, record)
  elseif job.recordTtl and job.facts and (state == 'late' or job.late == 'take') then
    -- The record lapsed with the hold, and the charge that it stood for has been made after all.
    require('lib.record').remember(job, job.facts)
  end
  return state == 'late' and require('status').LATE or 1, opened
end
