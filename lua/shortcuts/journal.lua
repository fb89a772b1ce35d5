-- Writes the line of a job's last operation, once the whole job is known to fit. Returns whether it did, and whether
-- the journal needed a new expiry: it is new, or `retain` has changed.
local line = require('lib.line')
local receipt = require('lib.receipt')
local call = require('lib.call')
local MAX = require('lib.integer').MAX

-- Redis's clock moves on while a script runs, so one expiry can read a little differently.
local DRIFT = 20

return function(op, job, journal, change, total, now, grace)
  receipt.claim()
  if call.halt then
    return
  end
  local ttl, left, oldest = op.retain + grace, -1, false
  if op.stop <= MAX then
    ttl, left = ttl + op.stop - now, redis.call('PTTL', journal)
  else
    oldest = string.format('%d', math.max(0, now - op.retain))
  end
  local id = line.id(op, job, now)
  local amount = change == 1 and '1' or string.format('%d', change)
  local written = line.add(journal, id, oldest, job.as, job.label, amount, total)
  local renewed = written and (left < 0 or left < ttl - DRIFT or left > ttl + DRIFT)
  if renewed then
    redis.call('PEXPIRE', journal, string.format('%d', ttl))
  end
  return written, renewed
end
