-- A fixed window whose keys outlast it, from its second charge on. Numbers: the count.
local layoutOf = require('plain.kept')
local number = require('plain.number')

return function(key, cost, copies, amount, limit, length, stop, now, grace, flags)
  local keptMs, _, _, journal = layoutOf(flags)
  local ttl = stop + keptMs - now + grace
  -- With 20 ms or less to live, a missing key would pass for one that lasts long enough.
  local isUsual = now < stop and now >= stop - length and ttl > 20 and redis.call('PTTL', KEYS[key]) >= ttl - 20
  local value = isUsual and number(redis.pcall('GET', KEYS[key]))
  if not value or value < 0 then
    return nil
  end
  local fitting = (limit - value) / cost
  local passed = fitting >= copies and copies or math.max(0, math.floor(fitting))
  value = value + passed * cost
  local text = passed > 0 and string.format('%d', value)
  if not journal or text and require('plain.line')(key + journal, amount, text, ttl, length, stop, now, grace) then
    return passed, text, 'KEEPTTL', value
  end
end
