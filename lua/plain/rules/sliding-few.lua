-- A sliding window that ends at `stop`, with room for few calls, whose charges may note their time.
-- Numbers: the count, that of the window before, and the time noted in each or -1.
local number = require('plain.number')

local function read(name)
  local text = redis.pcall('GET', name)
  local value = number(text)
  if value or text.err then
    return value and value >= 0 and value, nil, not text
  end
  local count, notedAt = string.match(text, '^([1-9]%d*) refilledAt=([1-9]%d*)$')
  return count and #notedAt < 16 and number(count), count and notedAt + 0, false
end

-- Near the limit, the rule itself is asked.
local function judge(cell, op, copies, now)
  local rule = require('rules.sliding')
  local passed = math.max(0, math.min(copies, math.floor(rule.room(cell, op, now) / op.cost)))
  if passed > 0 then
    cell.value = cell.value + passed * op.cost
    rule.charged(cell, op, now)
  end
  return passed, cell.refilledAt
end

return function(key, cost, copies, _, limit, length, stop, now, grace)
  local value, notedAt, isMissing = read(KEYS[key])
  local previous, previousNotedAt = read(KEYS[key + 1])
  if not (value and previous) or now >= stop or now < stop - length then
    return nil
  end
  local ttl = stop - now + grace
  local left = isMissing and 0 or redis.call('PTTL', KEYS[key])
  if left >= 0 and left < ttl + length - 20 and (previous > 0 or not isMissing) then
    require('lib.life').lengthen(KEYS[key], ttl + length)
    require('lib.life').lengthen(KEYS[key + 1], ttl)
  end
  local passed = 0
  if value + previous + (copies + 1) * cost <= limit then
    passed, notedAt = copies, nil
  elseif value + cost <= limit then
    local cell = { value = value, refilledAt = notedAt, previous = { value = previous, refilledAt = previousNotedAt } }
    passed, notedAt = judge(cell, { cost = cost, limit = limit, length = length, stop = stop }, copies, now)
  end
  value = value + passed * cost
  local text = passed > 0 and string.format(notedAt and '%d refilledAt=%d' or '%d', value, notedAt)
  return passed, text, isMissing and ttl + length or 'KEEPTTL', value, previous, notedAt or -1, previousNotedAt or -1
end
