-- A counter with no window or ttl. Numbers: the value. Flags: M if it must exist.
local number = require('plain.number')

return function(key, cost, copies, _, upper, _, lower, _, _, flags)
  local text = redis.pcall('GET', KEYS[key])
  local value = (text or not string.find(flags, 'M', 1, true)) and number(text)
  if not value then
    return nil
  end
  local fitting = (value - (cost < 0 and upper or lower)) / cost
  local passed = fitting >= copies and copies or math.max(0, math.floor(fitting))
  value = value - passed * cost
  return passed, passed > 0 and string.format('%d', value), nil, value
end
