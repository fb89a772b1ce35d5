-- Reads keys for the `tallygate` command, by the rules that the limiter reads them by. It writes nothing.
--
-- KEYS     any of the limiter's keys, in one slot
-- ARGV[i]  what KEYS[i] holds: 'cell', 'signed' (a cell that may be negative), 'holds', 'once' or 'receipt'
-- Reply    JSON: [time, reading...]. The time is 0 if TIME is forbidden.
--          A reading has `ttl` as PTTL gives it, and `corrupt` with any `text`, or a `cell` with its numbers as text.
local cells = require('lib.cell')
local integer = require('lib.integer')
local once = require('lib.once')

-- Before any expiry, so that whatever is stored is reported.
local DAWN = -1

local function read(key, kind)
  if kind == 'holds' then
    local stored = redis.call('TYPE', key).ok
    return (stored == 'zset' or stored == 'none') and {} or cells.corrupt(key)
  elseif kind == 'once' then
    once.open(key, {}, { now = DAWN })
  end
  local cell = (kind == 'cell' or kind == 'signed') and cells.read(key, DAWN, kind == 'signed')
  if not (cell and cell.found) then
    return {}
  end
  local numbers = {}
  for name, value in pairs(cell) do
    numbers[name] = type(value) == 'number' and integer.format(value) or nil
  end
  return { cell = numbers }
end

local clock = redis.pcall('TIME')
local reply = { clock.err and 0 or clock[1] * 1000 + math.floor(clock[2] / 1000) }

for index, key in ipairs(KEYS) do
  local finished, reading = pcall(read, key, ARGV[index])
  if not finished and reading.status ~= 'corrupt' then
    return redis.error_reply(reading.err or reading)
  end
  reading = finished and reading or { corrupt = true, text = reading.text }
  reading.ttl = redis.call('PTTL', key)
  reply[index + 1] = reading
end

return cjson.encode(reply)
