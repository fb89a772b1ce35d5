-- Gives one operation's cost back. An operation that `opened` its window, or made its counter, takes that back too.
local cells = require('lib.cell')
local holds = require('lib.holds')
local write = require('lib.write')

return function(cell, ticket)
  local op = cell.op
  local hold = op.hold and cell.held and holds.find(cell.holdsKey, op, ticket, op.cost)
  if hold then
    holds.remove(cell, hold)
  elseif cell.missing or op.hold then
    return
  end
  -- A provisional charge that stopped short of its cost says how far it got.
  local charged = hold and string.sub(ticket, 1, 1) == '~' and op.actual or op.cost
  cell.applied = cells.move(cell, hold and op.cost < 0 and 0 or -charged, op.chargedAt)
  local unused = op.opened and cell.value == 0 and not cell.granted
  if unused then
    cell.startedAt = nil
  end
  cells.save(cell)
  if unused and op.rule.signed and not cell.held then
    write('UNLINK', cell.key)
    cell.missing = true
  end
end
