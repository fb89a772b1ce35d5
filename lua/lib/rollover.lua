-- What rolls over from the period before, whose value, holds and split are in KEYS from `key` on. It writes nothing.
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local splits = require('lib.split')

-- Past this many, a lapsed hold still counts as used.
local MAX_LAPSED = '1000'

local function lapsedOf(cell, holdsKey)
  if cell.heldUntil <= call.now then
    return cell.held
  end
  local total = 0
  for _, member in
    ipairs(redis.call('ZRANGEBYSCORE', holdsKey, '0', string.format('%d', call.now), 'LIMIT', '0', MAX_LAPSED))
  do
    total = total + require('lib.holds').amountOf(member)
  end
  return total
end

return function(op, key)
  if not op.before then
    error({ require('status').HOLDS })
  end
  local cell, split = require('lib.cell').read(KEYS[key], op), splits.read(KEYS[key + 2])
  -- Only a charge says what limit a period had.
  local limit, held = split.limit or op.limit, cell.held or 0
  local allowance = limit > MAX and limit or math.min(limit + (cell.granted or 0), MAX)
  local left = allowance - math.max(0, cell.value - held - split.paid)
  local open = held > 0 and held - lapsedOf(cell, KEYS[key + 1]) or 0
  local rolled = math.min(op.rollover, left - math.max(0, open - (split.rolled or 0) + (split.rollover or 0)))
  return rolled > 0 and rolled or nil
end
