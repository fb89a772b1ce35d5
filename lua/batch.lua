-- Applies a batch of independent jobs in order: each all or nothing, the batch at most once and never late.
--
-- KEYS     the receipt, then the keys of each job in turn. A receipt that one call after another uses starts with the
--          serial of the last.
-- ARGV[1]  the call, its jobs and their operations, as lua/wire.json defines them
-- Reply    JSON: [time, receipted, result..., notes]. The time is 0 if TIME is forbidden, and stands alone if the call
--          is too early or too late. `receipted` is 1 if a second copy would get this reply.
--
-- The build writes the modules named here into this file, with locals for their tables: see scripts/inline.js.
local add = require('shortcuts.add')
local read = require('shortcuts.read')
local receipt = require('lib.receipt')
local wire = require('wire')

-- Keys that follow a caller's clock outlive their time a little, since that clock may stand still or be off.
local GRACE = 60000

local call = require('lib.call')
local list = cjson.decode(ARGV[1])
local header, at = wire.header(list, 1)
local clock = redis.pcall('TIME')
local time = 0
if clock[1] then
  local micros = clock[2] + 0
  time = clock[1] * 1000 + (micros - micros % 1000) / 1000
end

call.time, call.hasSlots, call.receiptTtl = time, header.hasSlots, header.receiptTtl
if header.serial then
  local saved = redis.call('GET', KEYS[1])
  if saved and saved >= header.serial then
    return string.sub(saved, #header.serial + 1)
  end
  call.serial, call.receiptIs = header.serial, saved and 'XX' or 'NX'
end
if header.receiptTtl and time ~= 0 and (time < header.notBefore or time >= header.deadline) then
  return not header.serial and redis.call('GET', KEYS[1]) or string.format('[%d]', time)
end

local reply, size = { string.format('[%d', time), '0', '', '', '', '' }, 2
local key, pending, ttls, notes = 2, { false, false, false }, nil, nil
while list[at] do
  local jobAt = at
  local job, first = wire.job(list, jobAt)
  local now, grace = job.now or time, job.now and GRACE or 0
  local stale = now == 0 and not job.now
  at = first
  for _ = 1, job.size do
    local op, after = wire.op(list, at)
    -- The client named the keys by its estimate of the time. A follow-up names those that were charged.
    at, stale = after, stale or (now < op.start or now >= op.stop) and not op.chargedAt
  end

  local shortcut, copies = not stale and job.shortcut, job.copies
  local passed = copies == 1 and '1' or string.format('%d', copies)
  for _ = 1, job.count do
    local filled
    reply[size + 1] = passed
    if shortcut == 'add' then
      filled = add(list, first, job, key, now, grace, reply, size, pending)
    elseif shortcut then
      ttls = ttls or { false, false }
      filled = read(list, first, job, key, now, grace, reply, size, pending, ttls)
    end
    if not (filled or call.halt) then
      call.now, call.grace, notes, filled = now, grace, notes or {}, size + 1
      reply[filled] = require('lib.job')(list, jobAt, key, stale, notes)
    end
    if call.halt then
      return call.halt
    end
    size, key = filled, key + job.keysEach
  end
end

local receipted = header.receiptTtl and (call.wrote or header.needsReceipt or header.serial and call.claimed)
reply[2], reply[size + 1] = receipted and '1' or '0', notes and notes[1] and cjson.encode(notes) .. ']' or '[]]'
local text = table.concat(reply, ',', 1, size + 1)
if receipted then
  receipt.claim()
  return call.halt or redis.call('SET', KEYS[1], call.serial .. text, 'KEEPTTL') and text
elseif call.claimed then
  redis.call('UNLINK', KEYS[1])
elseif header.receiptTtl and not header.serial then
  -- An earlier copy may have taken the very room that this one found missing.
  return redis.call('GET', KEYS[1]) or text
end
return text
