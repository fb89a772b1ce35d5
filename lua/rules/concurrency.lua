-- A count with no window. Every charge is a hold, so only holds keep it stored.
local fixed = require('rules.fixed')

local concurrency = { capacity = fixed.capacity, move = fixed.move, room = fixed.room }

function concurrency.expiry(_, _, now)
  return now
end

return concurrency
