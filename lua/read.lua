-- Reads keys for the `tallygate` command, by the rules that the limiter reads them by. It writes nothing.
--
-- KEYS     any of the limiter's keys, in one slot
-- ARGV[i]  what KEYS[i] holds: 'cell', 'signed' (a cell that may be negative), or another `content` of a key
-- Reply    JSON: [time, reading...]. The time is 0 if TIME is forbidden.
--          A reading has `ttl` as PTTL gives it, and `corrupt` with any `text`, or a `cell` with its numbers as text.
local call = require('lib.call')
local cells = require('lib.cell')
local integer = require('lib.integer')

local SIGNED = { rule = { signed = true } }

-- Before any expiry, so that whatever is stored is reported.
call.now = -1

local function read(key, kind)
  local split
  if kind == 'holds' or kind == 'entries' or kind == 'periods' or kind == 'draws' or kind == 'packs' then
    local stored = redis.call('TYPE', key).ok
    return (stored == 'zset' or stored == 'none') and {} or require('lib.corrupt')(key)
  elseif kind == 'journal' then
    local stored = redis.call('TYPE', key).ok
    return (stored == 'stream' or stored == 'none') and {} or require('lib.corrupt')(key)
  elseif kind == 'marks' and type(redis.pcall('GET', key)) == 'table' then
    require('lib.corrupt')(key)
  elseif kind == 'split' then
    split = require('lib.split').read(key)
  elseif kind == 'wallet' then
    require('lib.wallet').parse(key, redis.pcall('GET', key) or '0 0 0 0 0 0')
  elseif kind == 'note' then
    require('lib.notes').read(key)
  elseif kind == 'once' then
    require('lib.record').read(key)
  end
  local cell = split or (kind == 'cell' or kind == 'signed') and cells.read(key, kind == 'signed' and SIGNED or nil)
  if not cell or cell.missing then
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
  local fault = not finished and (type(reading) == 'table' and reading[2] or { text = reading.err or reading })
  if fault and not fault.key then
    return redis.error_reply(fault.text)
  end
  reading = fault and { corrupt = true, text = fault.text } or reading
  reading.ttl = redis.call('PTTL', key)
  reply[index + 1] = reading
end

return cjson.encode(reply)
