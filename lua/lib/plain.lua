-- Finishes a plain charge, which was added unchecked: takes back what did not fit, and gives new keys a TTL.
--
-- The operations are in `batch` from `first` on, and their keys in KEYS after `before`. Their usage before the charge
-- is in `used` after `offset`: false where the key held no integer.
-- Returns false, with the keys and `used` as they were, if a key holds anything but a plain count.

local OPERATION = 5
-- Up to here cjson writes whole numbers exactly.
local EXACT = 1e14

return function(batch, first, count, copies, now, before, used, offset)
  local passed, plain = copies, true
  for index = 1, count do
    local op, usage = first + (index - 1) * OPERATION, used[offset + index]
    local cost, limit = batch[op], batch[op + 1]
    if not usage or usage < 0 or usage + cost * copies >= EXACT then
      passed, plain = 0, false
    elseif usage + cost * passed > limit then
      passed = math.max(0, math.floor((limit - usage) / cost))
    end
  end

  for index = 1, count do
    local op, usage, key = first + (index - 1) * OPERATION, used[offset + index], KEYS[before + index]
    local cost, stop = batch[op], batch[op + 3]
    if usage == 0 and passed > 0 then
      redis.call('SET', key, string.format('%d', cost * passed), 'PX', string.format('%d', stop - now))
    elseif usage == 0 then
      redis.call('UNLINK', key)
    elseif usage and passed < copies then
      redis.call('INCRBY', key, string.format('%d', cost * (passed - copies)))
    end
    used[offset + index] = plain and usage or nil
  end
  return plain
end
