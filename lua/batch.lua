-- Applies a batch of independent jobs in order: each all or nothing, the batch at most once and never late.
--
-- KEYS     the receipt, then the keys of each job in turn
-- ARGV[1]  JSON: [notBefore, deadline, receiptTtl, run...]. A receiptTtl of 0 marks a batch that only reads.
--          A run is so many jobs of one shape: [jobs, copies, keysPerJob, now, operations, job]
--            copies     equal decisions folded into each job
--            now        the caller's clock, or false to use the server's
--            operation  [cost, limit, start, stop, { other fields }], where start and stop bound its period
--            job        { verb, ... }, left out for a charge of plain fixed windows
-- Reply    JSON: [time, result...]. The time is 0 if TIME is forbidden, and stands alone if it is out of range.
--          A plain charge gives one number for each operation, its usage before; any other job gives an object.

-- Keys that follow a caller's clock outlive their time a little, since that clock may stand still or be off.
local GRACE = 60000
-- Up to here cjson writes whole numbers exactly.
local EXACT = 1e14

local call, try, format = redis.call, redis.pcall, string.format
local batch = cjson.decode(ARGV[1])
local receipt, receiptTtl = KEYS[1], batch[3]

local clock = try('TIME')
local time = clock.err and 0 or clock[1] * 1000 + math.floor(clock[2] / 1000)

if receiptTtl > 0 then
  local inTime = time == 0 or (time >= batch[1] and time < batch[2])
  -- The receipt is claimed first, so a server that refuses writes says so before any count has changed.
  if not (inTime and call('SET', receipt, '', 'NX', 'PX', receiptTtl)) then
    return call('GET', receipt) or cjson.encode({ time })
  end
end

local reply, size = { time }, 1

-- Most of all traffic takes this route: add first, then take back what did not fit.
-- Returns false, with everything as it was, if a key holds anything but a plain count.
local function chargePlain(ops, copies, now, grace, before)
  local passed, added, plain = copies, 0, true
  for index = 1, #ops do
    local op = ops[index]
    op.step = op.step or format('%d', op[1] * copies)
    local after = try('INCRBY', KEYS[before + index], op.step)
    if type(after) ~= 'number' then
      plain = false
      break
    end
    local used = after - op[1] * copies
    added, reply[size + index] = index, used
    if used < 0 or after >= EXACT then
      plain = false
      break
    elseif after > op[2] then
      passed = math.min(passed, math.max(0, math.floor((op[2] - used) / op[1])))
    end
  end
  passed = plain and passed or 0
  for index = 1, added do
    local op, key = ops[index], KEYS[before + index]
    if reply[size + index] ~= 0 then
      if passed < copies then
        call('INCRBY', key, format('%d', op[1] * (passed - copies)))
      end
    elseif passed > 0 then
      op.ttl = op.ttl or format('%d', op[4] - now + grace)
      call('SET', key, passed == copies and op.step or format('%d', op[1] * passed), 'PX', op.ttl)
    else
      call('UNLINK', key)
    end
    reply[size + index] = plain and reply[size + index] or nil
  end
  size = plain and size + added or size
  return plain
end

local before = 1
for position = 4, #batch do
  local run = batch[position]
  local copies, width, ops, job = run[2], run[3], run[5], run[6]
  local now, grace = run[4] or time, run[4] and GRACE or 0

  -- The client chose the buckets by its estimate of the time. A follow-up names the bucket that was charged.
  local stale = not run[4] and time == 0
  for index = 1, (job and job.pinned) and 0 or #ops do
    stale = stale or now < ops[index][3] or now >= ops[index][4]
  end

  for _ = 1, run[1] do
    if stale or job or not chargePlain(ops, copies, now, grace, before) then
      size = size + 1
      reply[size] = stale and { status = 'stale' }
        or require('lib.job')(job, ops, copies, now, grace, before + 1, before + width)
    end
    before = before + width
  end
end

local text = cjson.encode(reply)
if receiptTtl > 0 then
  call('SET', receipt, text, 'KEEPTTL')
end
return text
