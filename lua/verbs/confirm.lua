-- Makes a provisional charge final, or the hold that it stood for. Its note makes a second confirmation do nothing.
-- A hold that lapsed before this came is taken again, as far as a counter's bound allows.
local account = require('lib.account')
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local notes = require('lib.notes')

local function confirm(job, cell)
  local op = cell.op
  local hold = cell.held and holds.find(cell.holdsKey, op, '~' .. job.ticket, op.cost)
  -- `span` is how long the provisional hold lasted. If it is gone sooner than that, the key was reset.
  local owed = (hold and op.cost < 0 or not hold and call.now >= op.chargedAt + op.span) and op.cost or 0
  local lapsesAt = op.chargedAt + (op.hold or 0)
  local holdsOn = op.hold and lapsesAt > call.now and (hold or owed ~= 0)
  if hold and holdsOn then
    holds.replace(cell, hold, job.ticket, op.cost, lapsesAt)
  elseif hold then
    holds.remove(cell, hold)
  end
  if op.hold and not holdsOn then
    owed = hold and -op.cost or 0
  end
  local moved = cells.move(cell, owed, op.chargedAt)
  cell.uncollected = owed > moved and op.rule.signed and owed - moved or nil
  if holdsOn and not hold then
    holds.add(cell, job.ticket, moved, lapsesAt)
  end
  if hold or moved ~= 0 then
    cells.save(cell)
  end
  notes.write(cell.noteKey, op, { cost = holdsOn and not hold and moved or op.cost, lapsesAt = lapsesAt })
end

return function(job)
  local opened = account.open(job)
  for _, cell in ipairs(opened) do
    if not notes.read(cell.noteKey) then
      confirm(job, cell)
    end
  end
  return 1, opened
end
