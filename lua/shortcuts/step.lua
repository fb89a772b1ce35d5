-- Works out one operation of read.lua, and writes nothing but the last one's line in a journal. The build makes a copy
-- for each rule that has `stores`.
-- Returns how many copies fit, the mask and the rest of the tally, the next operation's key, and what to write and how:
-- by INCRBY, with KEEPTTL, with a TTL, or for good.
-- `ttls` is the last TTL and its text, which most keys of a window share.
local journal = require('shortcuts.journal')
local life = require('lib.life')
local rule = require('rules.*')
local usual = require('usual')
local MAX = require('lib.integer').MAX

return function(op, job, from, now, grace, ttls)
  local cell = {}
  local text, stride = redis.pcall('GET', KEYS[from]), op.holds and 2 or 1
  local readable, nextKey, previous = not text and not op.mustExist, from + stride, nil
  cell.value, cell.missing = 0, not text
  if text then
    readable = usual.parse(cell, text)
  end
  if rule.readsPrevious then
    previous, nextKey = redis.pcall('GET', KEYS[nextKey]) or '0', nextKey + stride
    readable = readable and usual.isCount(previous)
    cell.previous.value = readable and previous + 0
  end
  if op.blockFor then
    readable, nextKey = readable and not redis.pcall('GET', KEYS[nextKey]), nextKey + 1
  end
  if not readable or cell.expiresAt and cell.expiresAt <= now then
    return
  end

  -- A key that is too short-lived for this definition is left to the verb, unless a charge will rewrite its expiry.
  local unrefreshed = 0
  if rule.storesExpiry then
    unrefreshed = rule.room(cell, op, now)
  end
  if rule.storesExpiry and text and unrefreshed < op.cost * job.copies then
    local needed = rule.expiry(cell, op, now)
    if needed > cell.expiresAt then
      return
    end
  end
  rule.refresh(cell, op, now)
  local room = rule.room(cell, op, now)
  local copies, size = job.copies, op.cost < 0 and -op.cost or op.cost
  local short = room < size * copies
  if short and (job.size > 1 or op.blockFor) then
    return
  elseif short then
    copies = room < size and 0 or math.floor(room / size)
  end
  if copies == 0 and (cell.missing or op.journal or not usual.isWhole(cell)) then
    return
  end
  if rule.sharesKey and (rule.readsPrevious or life.mayBeShort(op)) and op.stop <= MAX then
    local left = text and redis.call('PTTL', KEYS[from]) or 0
    local ends = rule.expiry(cell, op, now)
    local ttl = ends + (op.retain or 0) - now + grace
    if text and life.isShorter(left, ttl) then
      redis.pcall('PEXPIRE', KEYS[from], string.format('%d', ttl))
    end
    -- Once this window's key has its whole life, the one before has been seen to.
    if rule.readsPrevious and previous ~= '0' and life.isShorter(left, ttl) then
      life.lengthen(KEYS[from + stride], op.stop - now + grace)
    end
  end
  if copies == 0 then
    return 0, usual.mask(cell, true), usual.tally(cell, string.format('%d', cell.value), previous)
  end

  local cost = op.cost * copies
  rule.book(cell, op, cost, false, now)
  local before = cell.value
  local moved = rule.move(cell, op, cost)
  rule.charged(cell, op, now)
  local expiry = rule.expiry(cell, op, now)
  expiry = expiry and expiry + (op.retain or 0)
  if moved ~= cost or expiry and expiry <= now or rule.readsPrevious and cell.refilledAt then
    return
  end
  if rule.storesExpiry then
    expiry = text and cell.expiresAt > expiry and cell.expiresAt or expiry
    cell.expiresAt = expiry
  end
  local value, how = string.format('%d', cell.value), expiry and 'KEEPTTL'
  if rule.sharesKey and op.journal then
    local written = journal(op, job, KEYS[nextKey], cell.value - before, value, now, grace)
    if not written then
      return
    end
  end
  if rule.sharesKey and expiry and not cell.missing then
    local change = cell.value - before
    text, how = change == 1 and '1' or change == -1 and '-1' or string.format('%d', change), 'INCRBY'
  else
    text = usual.format(cell, value)
    if expiry and (cell.missing or cell.opened or not rule.expiryStays) then
      local ttl = expiry - now + grace
      if ttl ~= ttls[1] then
        ttls[1], ttls[2] = ttl, string.format('%d', ttl)
      end
      how = ttls[2]
    end
  end
  return copies, usual.mask(cell, short), usual.tally(cell, value, previous), nextKey, text, how
end
