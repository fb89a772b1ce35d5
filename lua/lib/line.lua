-- One line of a journal: an entry of a stream, whose id starts with its time.
local life = require('lib.life')
local MAX = require('lib.integer').MAX

local EDGE = 1000

local line = {}

-- Redis dates a line itself, unless the clock is the caller's or its own reading might fall outside the window.
function line.id(start, stop, now, isCallers)
  return (isCallers or now < start + EDGE or now > stop - EDGE) and require('lib.line-id')(now, stop) or '*'
end

-- A journal with no window is trimmed, unless a longer `retain` has given it its life. `left` is its PTTL.
function line.oldest(op, now, left, ttl)
  return op.stop > MAX and not life.isLonger(left, ttl) and string.format('%d', math.max(0, now - op.retain))
end

-- Gives a journal its life after a line. A PTTL of -2 says that the line made it.
function line.keep(journal, left, ttl)
  if left == -2 or life.isShorter(left, ttl) then
    redis.call('PEXPIRE', journal, string.format('%d', ttl))
  end
end

-- Says whether Redis took the line. With `oldest`, lines from before that time go.
function line.add(journal, id, oldest, verb, label, amount, total, paid)
  local added
  if paid then
    added = redis.pcall(
      'XADD',
      journal,
      id,
      'verb',
      verb,
      'amount',
      amount,
      'total',
      total,
      'label',
      label or '',
      'paid',
      paid
    )
  elseif label then
    added = redis.pcall(
      'XADD',
      journal,
      'MINID',
      '~',
      oldest or '0',
      id,
      'verb',
      verb,
      'amount',
      amount,
      'total',
      total,
      'label',
      label
    )
  elseif oldest then
    added = redis.pcall('XADD', journal, 'MINID', '~', oldest, id, 'verb', verb, 'amount', amount, 'total', total)
  else
    added = redis.pcall('XADD', journal, id, 'verb', verb, 'amount', amount, 'total', total)
  end
  return type(added) == 'string', added
end

return line
