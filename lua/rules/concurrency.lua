-- A count with no window. Every charge is a hold, so only holds keep it stored.
local usage = require('lib.usage')

local concurrency = { capacity = usage.allowance, room = usage.room, move = usage.move, isSlot = true }

function concurrency.expiry(_, _, now)
  return now
end

return concurrency
