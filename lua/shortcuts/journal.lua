-- Writes the line of a job's last operation, once the whole job is known to fit. Returns whether it did.
local line = require('lib.line')
local receipt = require('lib.receipt')
local call = require('lib.call')
local MAX = require('lib.integer').MAX

return function(op, job, journal, change, total, now, grace)
  receipt.claim()
  if call.halt then
    return
  end
  local ttl, left = op.retain + grace + (op.stop <= MAX and op.stop - now or 0), redis.call('PTTL', journal)
  local id = line.id(op, job, now)
  local oldest = line.oldest(op, now, left, ttl)
  local amount = change == 1 and '1' or string.format('%d', change)
  local written = line.add(journal, id, oldest, job.as, job.label, amount, total)
  if written then
    line.keep(journal, left, ttl)
  end
  return written
end
