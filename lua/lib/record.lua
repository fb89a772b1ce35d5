-- The idempotency record of one job: what was charged under an idempotency key, as JSON. Twin of memory/src/record.ts.
local call = require('lib.call')
local integer = require('lib.integer')
local write = require('lib.write')

local MAX_ANSWERED = 200

local records = {}

-- A record goes into the reply, so only checked fields are kept: one that JSON cannot write would fail the batch.
local function parse(text)
  local parsed, it = pcall(cjson.decode, text)
  local valid = parsed and type(it) == 'table' and integer.fitsJson(it.chargedAt) and integer.fitsJson(it.expiresAt)
  valid = valid and type(it.ticket) == 'string' and type(it.fingerprint) == 'string' and type(it.memo) == 'string'
  if valid and integer.fromJson(it.value) and integer.fromJson(it.applied) then
    return {
      ticket = it.ticket,
      fingerprint = it.fingerprint,
      memo = it.memo,
      value = it.value,
      applied = it.applied,
      chargedAt = it.chargedAt,
      expiresAt = it.expiresAt,
      times = type(it.times) == 'string' and it.times or nil,
      steps = type(it.steps) == 'string' and it.steps or nil,
      parts = type(it.parts) == 'string' and it.parts or nil,
      answered = type(it.answered) == 'string' and it.answered or nil,
      disowned = it.disowned == true or nil,
    }
  end
end

function records.read(key)
  local text = redis.pcall('GET', key)
  local record = text and (parse(text) or require('lib.corrupt')(key, text))
  return record and record.expiresAt > call.now and record or nil
end

local function keyOf(job)
  return KEYS[job.key + job.keysEach - 1]
end

-- The job's record, if its key was used before.
function records.find(job)
  return records.read(keyOf(job))
end

local function store(job, record, expiresAt)
  record.expiresAt = expiresAt or call.now + job.recordTtl
  write('SET', keyOf(job), cjson.encode(record), 'PX', integer.format(record.expiresAt - call.now + call.grace))
end

-- `facts` are the first operation's `value` and `applied`. In the job's lists of times, "*" stands for the present.
function records.remember(job, facts)
  local now = integer.format(call.now)
  facts.ticket, facts.fingerprint, facts.memo, facts.chargedAt = job.ticket, job.fingerprint, job.memo or '', call.now
  facts.times, facts.parts = job.times and (job.times:gsub('%*', now)), job.parts and (job.parts:gsub('%*', now))
  -- A record that has no time to last is only looked for here, and is stored in another slot.
  if job.recordTtl > 0 then
    store(job, facts)
  end
end

function records.rewrite(job, record)
  write('SET', keyOf(job), cjson.encode(record), 'KEEPTTL')
end

-- Returns what a verb does for a job that was made before. The record lists the tickets that it has answered, since the
-- charge stands unless every one of them says that it never heard. A long list ends in one that no one can take off.
function records.replay(job, record, opened)
  local answered = record.answered or ''
  if record.fingerprint == job.fingerprint and string.sub(answered, -2) ~= '* ' then
    record.answered = answered .. (#answered < MAX_ANSWERED and job.ticket or '*') .. ' '
    records.rewrite(job, record)
  end
  return require('status').REPLAYED, opened, record
end

function records.isUnheard(record)
  return record and record.disowned and (record.answered or '') == ''
end

-- A reservation is remembered only while it is open, until it is paid. Then its record has its whole time from that on.
local function isPaid(job, record)
  return record.expiresAt - record.chargedAt >= job.recordTtl
end

function records.isPaidByAnother(job, record)
  return record.ticket ~= job.ticket and isPaid(job, record)
end

-- One that is paid late has lost its record with its hold, or to a retry that can now no longer be paid.
function records.pay(job, record, isLate)
  if record and record.ticket == job.ticket then
    store(job, record, math.max(record.expiresAt, call.now + job.recordTtl))
  elseif record or isLate then
    records.remember(job, { value = '0', applied = '0' })
  end
end

function records.renew(job, record)
  if record.ticket == job.ticket and not isPaid(job, record) then
    store(job, record, call.now + math.min(job.recordTtl, job.extends))
  end
end

function records.forget(job, record)
  if record and record.ticket == job.ticket then
    write('UNLINK', keyOf(job))
  end
end

return records
