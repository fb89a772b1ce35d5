-- Adds a charge to a journal that already lasts for `ttl`, and says whether it did. A line cannot be taken back, so
-- this is the last thing that may fail in a job.
return function(key, amount, total, ttl, length, stop, now, grace)
  if ttl <= 20 or redis.call('PTTL', KEYS[key]) < ttl - 20 then
    return false
  end
  local line = require('lib.line')
  return (line.add(KEYS[key], line.id(stop - length, stop, now, grace > 0), false, 'consume', false, amount, total))
end
