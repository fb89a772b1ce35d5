-- Charges plain counts by adding first and asking the rule afterwards, which saves a command when everything fits.
-- Otherwise it takes the additions back. Returns the new size of the reply, or nothing if the job is still to be run.
local call = require('lib.call')
local journal = require('shortcuts.journal')
local life = require('lib.life')
local receipt = require('lib.receipt')
local rule = require('rules.fixed')
local usual = require('usual')
local wire = require('wire')
local MAX = require('lib.integer').MAX

return function(list, first, job, key, now, grace, reply, size, pending)
  receipt.claim()
  if call.halt then
    return
  end
  local fits, short, expires, next = true, false, false, first
  for index = 1, job.size do
    local op, following = wire.op(list, next)
    local cell = {}
    local amount = op.cost * job.copies
    local after = redis.pcall('INCRBY', KEYS[key + index - 1], amount == 1 and '1' or string.format('%d', amount))
    local counted = type(after) == 'number'
    if counted and after >= amount and after <= MAX then
      cell.value = after - amount
      local room = rule.room(cell, op)
      fits, short = fits and room >= amount, room < op.cost and after > amount and not op.journal
      expires = expires or after == amount or life.mayBeShort(op)
      reply[size + 2 * index] = usual.mask(cell, short)
      reply[size + 2 * index + 1] = string.format('%d', short and cell.value or after)
      if op.journal and fits then
        fits = journal(op, job, KEYS[key + index], amount, reply[size + 2 * index + 1], now, grace)
      end
    else
      fits = false
    end
    next, pending[index] = following, counted and after
  end

  next = first
  for index = 1, (expires or not fits) and job.size or 0 do
    local op, following = wire.op(list, next)
    local amount, name = op.cost * job.copies, KEYS[key + index - 1]
    local ttl = rule.expiry(nil, op) + (op.retain or 0) - now + grace
    local left = life.mayBeShort(op) and redis.call('PTTL', name) or -1
    local isNew = pending[index] == amount and left == -1
    if isNew and not fits then
      redis.call('UNLINK', name)
    elseif pending[index] and not fits then
      redis.call('INCRBY', name, string.format('%d', -amount))
    end
    if isNew and fits or life.isShorter(left, ttl) then
      redis.call('PEXPIRE', name, string.format('%d', ttl))
    end
    next = following
  end

  if fits then
    call.wrote = true
  elseif short and job.size == 1 then
    reply[size + 1] = '0'
  else
    return
  end
  return size + 1 + 2 * job.size
end
