-- A sliding window that ends at `stop`, with room for many calls. Numbers: the count, and that of the window before.
local count = require('plain.rules.count')
local number = require('plain.number')

return function(key, cost, copies, amount, limit, length, stop, now, grace, flags)
  local previous = number(redis.pcall('GET', KEYS[key + 1]))
  local weight = previous and (previous + 0.0) * (stop - now)
  if not weight or weight < 0 or weight > 1e15 then
    return nil
  end
  local carried = math.ceil(weight / length)
  local passed, _, _, value = count(key, cost, copies, amount, limit, length, stop, now, grace, flags, carried)
  return passed, nil, nil, value, previous
end
