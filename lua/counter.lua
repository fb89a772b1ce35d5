-- Tallygate's bounded counter: adds to a whole number, atomically, without crossing a bound.
--
-- KEYS[1]  the counter; a missing key is 0
-- ARGV     delta, lower, upper, "reject" or "clamp", and optionally a TTL in seconds for a key that this call makes
-- Reply    { status, value, applied }: status 0 done, 1 rejected, 2 bad argument or stored value
--
--   redis-cli --eval counter.lua stock , -1 0 100 reject
local counter = require('rules.counter')
local integer = require('lib.integer')

local DONE, REJECTED, BAD = 0, 1, 2
local LONGEST_TTL = 36500 * 86400

local function argument(text)
  local number = string.match(text or '', '^%s*[+-]?%d+%s*$') and tonumber(text)
  return number and math.abs(number) <= integer.MAX and number or nil
end

local delta, lower, upper = argument(ARGV[1]), argument(ARGV[2]), argument(ARGV[3])
local policy = string.match(string.lower(ARGV[4] or ''), '^%s*(%a+)%s*$')
local ttl = (ARGV[5] or '') == '' and 0 or argument(ARGV[5])
local valid = #KEYS == 1 and #ARGV <= 5 and delta and lower and upper and ttl
if not valid or lower > upper or ttl < 0 or ttl > LONGEST_TTL or (policy ~= 'reject' and policy ~= 'clamp') then
  return { BAD, 0, 0 }
end

local stored = redis.pcall('GET', KEYS[1])
local cell = { value = type(stored) ~= 'table' and integer.parse(stored or '0') }
if not cell.value then
  return { BAD, 0, 0 }
end

local op = { cost = 0 - delta, lower = lower, limit = upper }
local size = math.max(0, math.min(math.abs(delta), counter.room(cell, op)))
if policy == 'reject' and size < math.abs(delta) then
  return { REJECTED, cell.value, 0 }
end
local applied = 0 - counter.move(cell, op, delta < 0 and size or 0 - size)
if applied ~= 0 and not stored and ttl > 0 then
  redis.call('SET', KEYS[1], integer.format(cell.value), 'EX', integer.format(ttl))
elseif applied ~= 0 then
  redis.call('SET', KEYS[1], integer.format(cell.value), 'KEEPTTL')
end
return { DONE, cell.value, applied }
