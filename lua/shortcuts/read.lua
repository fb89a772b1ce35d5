-- Charges values that are in their rule's usual form, with no grant, hold or lock-out. A refusal is served only for a
-- job of one operation. Returns the new size of the reply, or nothing, with nothing written, if it is still to run.
local call = require('lib.call')
local receipt = require('lib.receipt')
local step = require('shortcuts.step')
local wire = require('wire')

return function(list, first, job, key, now, grace, reply, size, pending, ttls)
  local next, from, filled, passed = first, key, size + 1, nil
  for index = 1, job.size do
    local op, following = wire.op(list, next)
    local copies, mask, tally, nextKey, text, how = step(op, job, from, now, grace, ttls)
    passed = copies
    if not passed then
      break
    end
    reply[filled + 1], reply[filled + 2], filled = mask, tally, filled + 2
    pending[3 * index - 2], pending[3 * index - 1], pending[3 * index] = KEYS[from], text, how
    next, from = following, nextKey
  end
  if passed ~= job.copies then
    reply[size + 1] = passed
  end
  if not passed or passed == 0 then
    return passed and filled
  end

  receipt.claim()
  call.wrote = true
  for index = 3, call.halt and 0 or 3 * job.size, 3 do
    local name, text, how = pending[index - 2], pending[index - 1], pending[index]
    if how == 'INCRBY' then
      redis.call('INCRBY', name, text)
    elseif how == 'KEEPTTL' then
      redis.call('SET', name, text, how)
    elseif how then
      redis.call('SET', name, text, 'PX', how)
    else
      redis.call('SET', name, text)
    end
  end
  return filled
end
