-- Works out one operation of read.lua, and writes nothing but the last one's line in a journal. The build makes a copy
-- for each rule that has `stores`.
-- Returns how many copies fit, the mask and the rest of the tally, the next operation's key, and what to write and how.
-- `ttls` is the last TTL and its text, which most keys of a window share.
local journal = require('shortcuts.journal')
local rule = require('rules.*')
local usual = require('usual')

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

  rule.refresh(cell, op, now)
  local room = rule.room(cell, op, now)
  local copies, size = job.copies, op.cost < 0 and -op.cost or op.cost
  local short = room < size * copies
  if short and (job.size > 1 or op.blockFor) then
    return
  elseif short then
    copies = room < size and 0 or math.floor(room / size)
  end
  if copies == 0 and (cell.missing or not usual.isWhole(cell)) then
    return
  elseif copies == 0 then
    return 0, usual.mask(cell, true), usual.tally(cell, string.format('%d', cell.value), previous)
  end

  local cost = op.cost * copies
  rule.book(cell, op, cost, false, now)
  local before = cell.value
  local moved = rule.move(cell, op, cost)
  local expiry = rule.expiry(cell, op, now)
  expiry = expiry and expiry + (op.retain or 0)
  if moved ~= cost or expiry and expiry <= now then
    return
  end
  if rule.storesExpiry then
    cell.expiresAt = expiry
  end
  local value, how = string.format('%d', cell.value), 'KEEPTTL'
  if rule.sharesKey and op.journal then
    local written = journal(op, job, KEYS[nextKey], cell.value - before, value, now, grace)
    if not written then
      return
    end
  end
  if rule.sharesKey and not (cell.missing or op.retain) then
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
