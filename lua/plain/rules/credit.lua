-- A charge that the allowance covers, once any rollover is spent and while no pack or overage has paid.
-- Numbers: the count, then what rolled over and what is in packs, or -1 for none.
local layoutOf = require('plain.kept')
local number = require('plain.number')

-- Nothing, if a pack is due to expire or a hold counts on one.
local function inPacks(key, now)
  local text = redis.pcall('GET', KEYS[key])
  if not text then
    return 0
  end
  local left, dueAt = string.match(text.err and '' or text, '^(%d+) (%d+) %d+ %d+ %d+ %d+$')
  return left and (dueAt == '0' or dueAt + 0 > now) and left + 0
end

return function(key, cost, _, amount, limit, length, stop, now, grace, flags)
  local keptMs, split, wallet, journal = layoutOf(flags)
  local text = now < stop and now >= stop - length and redis.pcall('GET', KEYS[key + split])
  local expiresAt, lastLimit, rolled = string.match(text and not text.err and text or '', '^(%d+) (%d+) (%d+) %3$')
  if not expiresAt or expiresAt + 0 < stop + keptMs or lastLimit + 0 ~= limit then
    return nil
  end
  local value = number(redis.pcall('GET', KEYS[key]))
  rolled = rolled + 0
  local isCovered = value and value > 0 and value >= rolled and value + cost - rolled <= limit
  local left = isCovered and (not wallet and 0 or inPacks(key + wallet, now))
  if not left then
    return nil
  end
  text = string.format('%d', value + cost)
  local ttl = stop + keptMs - now + grace
  if not journal or require('plain.line')(key + journal, amount, text, ttl, length, stop, now, grace) then
    return 1, text, 'KEEPTTL', value + cost, rolled > 0 and rolled or -1, left > 0 and left or -1
  end
end
