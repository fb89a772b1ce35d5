-- A key's life only ever grows, since a definition that needs it for longer may be in use beside this one.

-- Redis's clock moves on while a script runs, so one expiry can read a little differently.
local DRIFT = 20

local life = {}

-- Whatever made the key of a duration window gave it that window. A calendar's end depends on the zone and the anchor.
function life.mayBeShort(op)
  return op.retain or op.length == 0
end

-- `left` is what PTTL gave.
function life.isShorter(left, ttl)
  return left >= 0 and left < ttl - DRIFT
end

function life.isLonger(left, ttl)
  return left > ttl + DRIFT
end

-- It changes no count and may be repeated, so it needs no receipt, and a server that refuses writes fails no read.
-- Says whether the life was too short.
function life.lengthen(key, ttl)
  local left = redis.call('PTTL', key)
  if life.isShorter(left, ttl) then
    redis.pcall('PEXPIRE', key, string.format('%d', ttl))
    return true
  end
end

return life
