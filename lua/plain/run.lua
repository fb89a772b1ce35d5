-- Charges the run of plain jobs at ARGV[at]. Returns the size of the reply, and the next run's first key and argument.
--
-- An operation has six terms: its rule, flags, cost, limit, its window's length, and a bound that the rule explains.
-- The flags are L for a lock-out, whose key is its last, H for a key of holds, + if another operation follows, and
-- those of its rule.
--
-- A rule returns how many copies pass, any text to store with its TTL, and up to four numbers as they then stand.
-- The reply has those, after "[<copies that passed>]" if not all did. For a value that is not in its usual form a rule
-- changes nothing and returns nothing, and the job goes to its verb.
--
-- Redis runs a script from the top on every call, and each table or closure that it makes costs a fifth of a command.
-- So a rule is one function that takes all it needs as arguments.
return function(call, at, key, reply, size)
  local name, flags = ARGV[at + 3], ARGV[at + 4]
  if not (call.claimed or require('lib.claim')(call)) then
    return
  elseif flags ~= '' and string.find(flags, '+', 1, true) then
    return require('plain.several')(call, at, key, reply, size)
  end
  local take, count, copies, cost =
    require('plain.rules.' .. name), ARGV[at + 1] + 0, ARGV[at + 2] + 0, ARGV[at + 5] + 0
  local amount = copies == 1 and ARGV[at + 5] or string.format('%d', cost * copies)
  local limit, length, bound = ARGV[at + 6] + 0, ARGV[at + 7] + 0, ARGV[at + 8] + 0
  local now, grace = ARGV[5] == '' and call.time or ARGV[5] + 0, ARGV[5] == '' and 0 or call.GRACE
  local keys, locksOut = (name == 'sliding' or name == 'sliding-few') and 2 or 1, false
  if flags ~= '' then
    keys, locksOut = require('plain.keys')(name, flags)
  end
  local mayBeBlocked = locksOut and (count == 1 or require('plain.blocked')(key, keys, count))

  for _ = 1, count do
    local passed, text, ttl, value, second, third, fourth
    if now > 0 and not (mayBeBlocked and require('plain.blocked')(key, keys, 1)) then
      passed, text, ttl, value, second, third, fourth =
        take(key, cost, copies, amount, limit, length, bound, now, grace, flags)
    end
    if passed == copies or passed and not locksOut then
      if text then
        require('plain.store')(key, text, ttl)
      end
      if passed < copies then
        reply[size + 1], size = string.format('[%d]', passed), size + 1
      end
      reply[size + 1], size, key, call.wrote = value, size + 1, key + keys, call.wrote or passed > 0
      if third then
        reply[size + 1], reply[size + 2], reply[size + 3], size = second, third, fourth, size + (fourth and 3 or 2)
      elseif second then
        reply[size + 1], size = second, size + 1
      end
    else
      if passed and not text then
        require('plain.undo')(key, passed * cost, value)
      end
      size, mayBeBlocked = size + 1, locksOut
      reply[size], key = require('lib.job')(at, key)
    end
  end
  return size, key, at + 9
end
