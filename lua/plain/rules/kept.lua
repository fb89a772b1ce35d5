-- A fixed window whose keys outlast it, from its second charge on. Numbers: the count.
-- Flags: P for the key of its periods, J for that of its journal, then for how long they are kept.
local number = require('plain.number')

return function(key, cost, copies, amount, limit, length, stop, now, grace, flags)
  local ttl = stop + string.match(flags, '%d+') - now + grace
  local isUsual = now < stop and now >= stop - length and redis.call('PTTL', KEYS[key]) >= ttl - 20
  local value = isUsual and number(redis.pcall('GET', KEYS[key]))
  if not value or value < 0 then
    return nil
  end
  local fitting = (limit - value) / cost
  local passed = fitting >= copies and copies or math.max(0, math.floor(fitting))
  value = value + passed * cost
  local text = passed > 0 and string.format('%d', value)
  if string.find(flags, 'J', 1, true) then
    local journal = KEYS[string.find(flags, 'P', 1, true) and key + 2 or key + 1]
    if not (text and require('plain.line')(journal, amount, text, ttl, stop - length, stop, now, grace)) then
      return nil
    end
  end
  return passed, text, 'KEEPTTL', value
end
