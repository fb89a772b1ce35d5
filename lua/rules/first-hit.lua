-- One count, for a window that starts with the key's first charge.
local usage = require('lib.usage')

local firstHit = { capacity = usage.allowance, room = usage.room, move = usage.move }

function firstHit.refresh(cell, op, now)
  if not cell.missing and (not cell.startedAt or cell.startedAt + op.length <= now) then
    cell.value, cell.granted, cell.startedAt, cell.clearsAt = 0, nil, nil, nil
  end
end

-- What was charged to an earlier window is no business of this one.
function firstHit.book(cell, _, cost, chargedAt, now)
  if chargedAt then
    return chargedAt >= (cell.startedAt or math.huge) and cost or 0
  elseif not cell.startedAt then
    cell.startedAt, cell.opened = now, true
  end
  return cost
end

function firstHit.expiry(cell, op, now)
  return cell.startedAt and cell.startedAt + op.length or now
end

return firstHit
