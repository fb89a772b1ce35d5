-- One count for each window. A sliding limit of the same name reads it for longer, so its TTL is never shortened.
local usage = require('lib.usage')

local fixed = { capacity = usage.allowance, room = usage.room, move = usage.move, sharesKey = true }

-- Outside a campaign, its key is only read.
function fixed.expiry(_, op)
  return op.closed and 0 or op.stop
end

return fixed
