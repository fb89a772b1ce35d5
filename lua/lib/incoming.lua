-- Additions that an intent keeps room for. Each is a hold of nothing, named
-- "<ticket>+<amount>:0". Their total is the score of one more member, far past any time, so one command reads it.
local write = require('lib.write')

local TOTAL, BASE = '~incoming:0', 2 ^ 52

local incoming = {}

function incoming.total(cell)
  local score = redis.call('ZMSCORE', cell.holdsKey, TOTAL)[1]
  return score and score - BASE or nil
end

function incoming.change(cell, amount)
  local total = math.min((incoming.total(cell) or 0) + amount, BASE - 1)
  cell.incoming = total > 0 and total or nil
  if cell.incoming then
    write('ZADD', cell.holdsKey, string.format('%d', BASE + total), TOTAL)
  else
    write('ZREM', cell.holdsKey, TOTAL)
  end
end

return incoming
