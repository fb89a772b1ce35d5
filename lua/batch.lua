-- Applies a batch of independent jobs in order: each all or nothing, the batch at most once and never late.
--
-- KEYS       the receipt, then the keys of each job in turn
-- ARGV[1, 2] the server times from which and until which it may write
-- ARGV[3]    how long its receipt lasts, or '' if it only reads
-- ARGV[4]    which use of its receipt this is, or '' if that is its own. It ends in "!" if another copy may be under
--            way, so that the call needs a receipt even if it writes nothing.
-- ARGV[5]    the caller's clock for plain jobs, or ''
-- Then, for each run of jobs that differ only in their keys: their description as lua/wire.json defines it, how many
-- jobs there are, how many equal decisions are folded into each, and '' or their terms for lua/plain/run.lua.
--
-- Reply      the time, 1 if a second copy would get this reply, then each job's numbers from lua/plain or its JSON from
--            lua/lib/job.lua. The time is 0 if TIME is forbidden, and stands alone if the call is early or late.
local clock, time = redis.pcall('TIME'), 0
if clock[1] then
  local micros = clock[2] + 0
  time = clock[1] * 1000 + (micros - micros % 1000) / 1000
end

-- The short form, for the commonest call of all: one decision that adds 1 to a fixed window. ARGV[4] is then its limit
-- and ARGV[5] the window's end. It adds first, and one SET both takes the receipt and saves the reply. Anything unusual
-- is undone and answered as if it were early, so that it comes again in full.
if KEYS[2] and not ARGV[6] then
  local count = time >= ARGV[1] + 0 and time < ARGV[2] + 0 and redis.pcall('INCRBY', KEYS[2], '1')
  local isCounted = type(count) == 'number'
  local isUsual = isCounted and count > 0 and count < 1e15
  if isUsual and count <= ARGV[4] + 0 then
    local reply = { time, 1, count }
    local taken = redis.pcall('SET', KEYS[1], cmsgpack.pack(reply), 'NX', 'PX', ARGV[3])
    isUsual = taken and not taken.err
    if isUsual and count == 1 and redis.call('PTTL', KEYS[2]) < ARGV[5] - time then
      redis.call('PEXPIRE', KEYS[2], string.format('%d', ARGV[5] - time))
    end
    if isUsual then
      return reply
    end
  end
  if count == 1 then
    redis.call('UNLINK', KEYS[2])
  elseif isCounted then
    redis.call('INCRBY', KEYS[2], '-1')
  end
  local saved = redis.call('GET', KEYS[1])
  return saved and cmsgpack.unpack(saved) or isUsual and not saved and { time, 0, '[0]', count - 1 } or { time }
end

local call = require('lib.call')
local writes, serial, mayBeCopied = ARGV[3] ~= '', ARGV[4], false
if serial ~= '' and string.sub(serial, -1) == '!' then
  serial, mayBeCopied = string.sub(serial, 1, -2), true
end
call.time, call.receiptTtl, call.serial = time, writes and ARGV[3], serial
if serial ~= '' then
  local saved = redis.call('GET', KEYS[1])
  if saved and string.sub(saved, 1, #serial) >= serial then
    return require('lib.saved')(saved)
  end
  call.receiptIs = saved and 'XX' or 'NX'
end
if writes and time ~= 0 and (time < ARGV[1] + 0 or time >= ARGV[2] + 0) then
  return serial == '' and require('lib.saved')(redis.call('GET', KEYS[1])) or { time }
end

-- The items that are nil make room, since a table that grows is copied each time.
local reply, size, key, at = { time, 0, nil, nil }, 2, 2, 6
while ARGV[at] do
  local run = ARGV[at + 3] == '' and require('lib.run') or require('plain.run')
  size, key, at = run(call, at, key, reply, size)
  if call.halt then
    return call.halt
  end
end

if writes and (call.wrote or mayBeCopied or serial ~= '' and call.claimed) then
  reply[2] = 1
  if not (call.claimed or require('lib.claim')(call)) then
    return call.halt
  end
  redis.call('SET', KEYS[1], serial .. cmsgpack.pack(reply), 'KEEPTTL')
elseif call.claimed then
  redis.call('UNLINK', KEYS[1])
elseif writes and serial == '' then
  -- An earlier copy may have taken the very room that this one found missing.
  local saved = redis.call('GET', KEYS[1])
  return saved and require('lib.saved')(saved) or reply
end
return reply
