-- A fixed window that ends at `stop`, or a sliding one with what is `carried` from the last. Numbers: the count.
-- It adds first, and takes back what does not fit, so the usual charge is one command.
--
-- Flags: C for a calendar window, whose key another zone may have given too short a life. W if some key of this limit
-- has held more than a count, since Redis reports each addition to such a value as an error.
return function(key, cost, copies, amount, limit, length, stop, now, grace, flags, carried)
  local name, checksLife = KEYS[key], carried
  if now >= stop or now < stop - length then
    return nil
  elseif flags ~= '' then
    checksLife = carried or string.find(flags, 'C', 1, true)
    if string.find(flags, 'W', 1, true) and not require('plain.number')(redis.pcall('GET', name)) then
      return nil
    end
  end
  local after = redis.pcall('INCRBY', name, amount)
  if type(after) ~= 'number' then
    return nil
  end
  local before, room = after - cost * copies, limit - after - (carried or 0)
  local isUsual = before >= 0 and after < 1e15
  local passed = not isUsual and 0 or room >= 0 and copies or math.max(0, copies + math.floor(room / cost))
  if isUsual and (before == 0 or checksLife) then
    local left, ttl = redis.call('PTTL', name), (carried and stop + length or stop) - now + grace
    -- Redis's clock moves on while a script runs, so one expiry can read a little differently.
    if left == -1 and before == 0 or left >= 0 and left < ttl - 20 then
      redis.call('PEXPIRE', name, string.format('%d', ttl))
      -- Once this window's key has its whole life, the one before has been seen to.
      if carried and carried > 0 then
        require('lib.life').lengthen(KEYS[key + 1], ttl - length)
      end
    end
    if left == -1 and before + passed == 0 then
      redis.call('UNLINK', name)
      return 0, nil, nil, 0
    end
  end
  if passed < copies then
    redis.call('INCRBY', name, string.format('%d', (passed - copies) * cost))
  end
  return isUsual and passed, nil, nil, before + passed * cost
end
