-- Applies a batch of independent jobs in order: each all or nothing, the batch at most once and never late.
--
-- KEYS     the receipt, then the keys of each job in turn
-- ARGV[1]  one flat JSON list, since each table costs as much as a command: notBefore, deadline, receiptTtl, run...
--            receiptTtl  false for a batch that only reads
--            run         so many jobs of one shape: jobs, copies, keysPerJob, now, job, operations, operation...
--            copies      equal decisions folded into each job
--            now         the caller's clock, or false to use the server's
--            job         { verb, ... }, or false for a charge of plain fixed windows
--            operation   cost, limit, start and stop of its period, and then { other fields },
--                        or in a plain charge the cost of all copies, as text
-- Reply    JSON: [time, result...]. The time is 0 if TIME is forbidden, and stands alone if it is out of range.
--          A plain charge gives one number for each operation, its usage before; any other job gives an object.

local RUN, OPERATION = 6, 5
-- Keys that follow a caller's clock outlive their time a little, since that clock may stand still or be off.
local GRACE = 60000
-- Up to here cjson writes whole numbers exactly.
local EXACT = 1e14

local call, try, keys, type = redis.call, redis.pcall, KEYS, type
local batch = cjson.decode(ARGV[1])
local receipt, receiptTtl = keys[1], batch[3]

local clock = try('TIME')
local time = clock.err and 0 or clock[1] * 1000 + math.floor(clock[2] / 1000)

if receiptTtl then
  local inTime = time == 0 or (time >= batch[1] and time < batch[2])
  -- The receipt is claimed first, so a server that refuses writes says so before any count has changed.
  if not (inTime and call('SET', receipt, '', 'NX', 'PX', receiptTtl)) then
    return call('GET', receipt) or cjson.encode({ time })
  end
end

local reply, size, onlyNumbers = { time, false }, 1, true
local run, before = 4, 1
while batch[run] do
  local jobs, copies, width, callerNow, job, count = unpack(batch, run, run + RUN - 1)
  local first, last = run + RUN, run + RUN + (count - 1) * OPERATION
  local now, grace = callerNow or time, callerNow and GRACE or 0

  -- The client chose the buckets by its estimate of the time. A follow-up names the bucket that was charged.
  local stale = not callerNow and time == 0
  for op = first, (job and job.pinned) and 0 or last, OPERATION do
    stale = stale or now < batch[op + 2] or now >= batch[op + 3]
  end

  for _ = 1, jobs do
    local done = not (stale or job)
    if done then
      -- Most of all traffic ends here: it adds to keys that are already counting, and all of it fits.
      local index = 0
      for op = first, last, OPERATION do
        index = index + 1
        local amount, after = batch[op] * copies, try('INCRBY', keys[before + index], batch[op + 4])
        local counted = type(after) == 'number'
        reply[size + index] = counted and after - amount
        done = done and counted and after > amount and after <= batch[op + 1] and after < EXACT
      end
      done = done or require('lib.plain')(batch, first, count, copies, now - grace, before, reply, size)
    end
    if done then
      size = size + count
    else
      size, onlyNumbers = size + 1, false
      reply[size] = stale and { status = 'stale' }
        or require('lib.job')(job, batch, first, count, copies, now, grace, before + 1, before + width)
    end
    before = before + width
  end
  run = last + OPERATION
end

-- cjson takes three times as long over a number.
local text = onlyNumbers and string.format('[%d' .. string.rep(',%d', size - 1) .. ']', unpack(reply, 1, size))
  or cjson.encode(reply)
if receiptTtl then
  call('SET', receipt, text, 'KEEPTTL')
end
return text
