-- What a lapse leaves of a hold, so that its reservation can be settled late: the same member with ":0" after it,
-- scored by its lapse less `holds.BAND`. Twin of memory/src/traces.ts.
local call = require('lib.call')
local holds = require('lib.holds')
local write = require('lib.write')

local format = string.format

local traces = {}

-- Takes `members` out of the cell's holds, and leaves a trace of each that is a reservation's.
function traces.leave(cell, members, times)
  local key, oldest, added = cell.holdsKey, call.now - holds.LATE, {}
  write('ZREM', key, unpack(members))
  for index = 1, cell.op.rule.isSlot and 0 or #members do
    local member, at = members[index], times[index]
    if at > oldest and not (string.find(member, '^~') or string.find(member, '^lost:')) then
      added[#added + 1], added[#added + 2] = format('%d', at - holds.BAND), member .. ':0'
    end
  end
  if not added[1] then
    return
  end
  write('ZADD', key, unpack(added))
  holds.expire(cell)
  -- Twice as many may go as have come, so the set holds little more than a day's.
  local spent = redis.call('ZRANGEBYSCORE', key, '-inf', format('%d', oldest - holds.BAND), 'LIMIT', 0, #added)
  if spent[1] then
    write('ZREM', key, unpack(spent))
  end
end

return traces
