-- What a sharded counter keeps in the place of its plain value: `0 part=<shards>`. The number is `op.limit`.
local counter = require('rules.counter')

local count = { signed = true, sharesKey = true, room = counter.room, move = counter.move, expiry = counter.expiry }

function count.refresh(cell, op)
  if cell.missing then
    cell.part = op.limit
  end
end

return count
