-- The id of a line written at `now` in a window that ends at `stop`. Redis 6.2 cannot be given its time alone, so the
-- second half is a number that grows from call to call.
local clock = redis.pcall('TIME')
local serial = clock[1] and (clock[1] % 1e5 * 1e6 + clock[2]) * 1e4 or 0

return function(now, stop)
  serial = serial + 1
  return string.format('%d-%d', math.min(now, stop - 1), serial)
end
