-- A charge that the allowance covers, once any rollover is spent and while no pack or overage has paid.
-- Numbers: the count, and what rolled over and is in packs, or -1 for none.
-- Flags: those of lua/plain/rules/kept.lua, and B if it spends packs.
local number = require('plain.number')

local function inPacks(name, now)
  local text = redis.pcall('GET', name)
  if not text then
    return 0
  end
  local left, dueAt = string.match(text.err and '' or text, '^(%d+) (%d+) %d+ %d+ %d+ %d+$')
  return left and (dueAt == '0' or dueAt + 0 > now) and left + 0
end

return function(key, cost, _, amount, limit, length, stop, now, grace, flags)
  local at, endsAt = string.find(flags, 'P', 1, true) and key + 2 or key + 1, stop + string.match(flags, '%d+')
  local split = now < stop and now >= stop - length and redis.pcall('GET', KEYS[at])
  local expiresAt, lastLimit, rolled = string.match(split and not split.err and split or '', '^(%d+) (%d+) (%d+) %3$')
  local value = expiresAt
    and expiresAt + 0 == endsAt
    and lastLimit + 0 == limit
    and number(redis.pcall('GET', KEYS[key]))
  rolled = value and rolled + 0
  if not value or value <= rolled or value + cost - rolled > limit then
    return nil
  end
  local left = not string.find(flags, 'B', 1, true) and 0 or inPacks(KEYS[at + 2], now)
  local text = left and string.format('%d', value + cost)
  if text and string.find(flags, 'J', 1, true) then
    text = require('plain.line')(KEYS[at + 4], amount, text, endsAt - now + grace, stop - length, stop, now, grace)
      and text
  end
  if text then
    return 1, text, 'KEEPTTL', value + cost, rolled > 0 and rolled or -1, left > 0 and left or -1
  end
end
