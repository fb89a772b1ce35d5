-- lua/plain/run.lua, for jobs of several operations. One that does not fit whole is undone, and goes to its verb.
local function operationsOf(at, copies)
  local ops = {}
  repeat
    local name, flags, cost = ARGV[at], ARGV[at + 1], ARGV[at + 2] + 0
    local keys, locksOut = require('plain.keys')(name, flags)
    local amount = copies == 1 and ARGV[at + 2] or string.format('%d', cost * copies)
    local limit, length, bound = ARGV[at + 3] + 0, ARGV[at + 4] + 0, ARGV[at + 5] + 0
    -- The last four are for the job at hand: how many passed, the text, its TTL and the value.
    ops[#ops + 1] =
      { require('plain.rules.' .. name), keys, locksOut, cost, amount, limit, length, bound, flags, 0, 0, 0, 0 }
    at = at + 6
  until not string.find(flags, '+', 1, true)
  return ops, at
end

local function undo(ops, last, key)
  for index = 1, last do
    local _, keys, _, cost, _, _, _, _, _, passed, text, _, value = unpack(ops[index], 1, 13)
    if passed and not text then
      require('plain.undo')(key, passed * cost, value)
    end
    key = key + keys
  end
end

-- Returns the size of the reply and the next job's first key, or nothing.
local function charge(ops, copies, now, grace, first, reply, size)
  local key = first
  for index = 1, #ops do
    local op = ops[index]
    local take, keys, locksOut, cost, amount, limit, length, bound, flags = unpack(op, 1, 9)
    local passed, text, ttl, value, second, third, fourth
    if now > 0 and not (locksOut and require('plain.blocked')(key, keys, 1)) then
      passed, text, ttl, value, second, third, fourth =
        take(key, cost, copies, amount, limit, length, bound, now, grace, flags)
    end
    op[10], op[11], op[12], op[13] = passed or false, text or false, ttl or false, value or false
    if passed ~= copies then
      return undo(ops, index, first)
    end
    reply[size + 1], size, key = value, size + 1, key + keys
    if third then
      reply[size + 1], reply[size + 2], reply[size + 3], size = second, third, fourth, size + (fourth and 3 or 2)
    elseif second then
      reply[size + 1], size = second, size + 1
    end
  end
  for index = 1, #ops do
    local op = ops[index]
    if op[11] then
      require('plain.store')(first, op[11], op[12])
    end
    first = first + op[2]
  end
  return size, key
end

return function(call, at, key, reply, size)
  local copies = ARGV[at + 2] + 0
  local ops, following = operationsOf(at + 3, copies)
  local now, grace = ARGV[5] == '' and call.time or ARGV[5] + 0, ARGV[5] == '' and 0 or call.GRACE
  for _ = 1, ARGV[at + 1] + 0 do
    local filled, nextKey = charge(ops, copies, now, grace, key, reply, size)
    call.wrote = call.wrote or filled
    if not filled then
      filled = size + 1
      reply[filled], nextKey = require('lib.job')(at, key)
    end
    size, key = filled, nextKey
  end
  return size, key, following
end
