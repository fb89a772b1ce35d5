-- Runs one job of the run at ARGV[at]. Returns its result as JSON, which ends in a list of notes, and the next job's
-- first key. No error escapes to the other jobs.
--
-- A verb takes the job, and returns how many of its copies went through or a status, then any cells and any note.
-- It stops early by raising { status, note }.
local call = require('lib.call')
local wire = require('wire')

-- `unpack` stops short of 8,000 items.
local CHUNK = 4000

-- How many more members of sorted sets the call may read. A job that finds it spent is sent again.
call.budget = 96
-- The job at hand is only being tried, so nothing is written.
call.isTrial = false
-- The cells of an `apply`, which its intents have been taken from.
call.opened = false

local numbers, job, verb, readAt, isStale = { 0, 0, 0, 0, 0, 0, 0, 0 }, nil, nil, nil, false

local function load(run)
  local list, ops, at = cjson.decode(ARGV[run]), {}, 1
  job, at = wire.job(list, at)
  local now = job.now or call.time
  readAt, isStale = run, now == 0 and not job.now
  for index = 1, job.size do
    local op
    op, at = wire.op(list, at)
    ops[index], op.rule = op, require('rules.' .. op.rule)
    -- The client named the keys by its estimate of the time. A follow-up names those that were charged.
    isStale = isStale or (now < op.start or now >= op.stop) and not op.chargedAt
  end
  job.ops, job.copies, call.job, verb = ops, ARGV[run + 2] + 0, job, require('verbs.' .. job.verb)
  if job.budget and not call.enlarged then
    call.budget, call.enlarged = job.budget, true
  end
end

local function textOf(from, size)
  local to = size < from + CHUNK and size or from + CHUNK - 1
  local text = string.format('%d' .. string.rep(',%d', to - from), unpack(numbers, from, to))
  return to < size and text .. ',' .. textOf(to + 1, size) or text
end

local function run()
  if job.guards then
    require('lib.intents').giveWay(job)
  end
  if job.phase then
    return require('lib.phases')[job.phase](job, verb)
  end
  return verb(job)
end

return function(at, key)
  if readAt ~= at then
    load(at)
  end
  if isStale then
    return string.format('[%d,[]]', require('status').STALE), key + job.keysEach
  end
  -- The clock of the job at hand, and what is added to every TTL under it.
  job.key, call.now, call.grace = key, job.now or call.time, job.now and call.GRACE or 0
  local finished, result, cells, note = pcall(run)
  if not finished and type(result) == 'table' and result[1] then
    result, note = result[1], result[2]
  elseif not finished then
    result, note = require('status').FAILED, { text = result.err or tostring(result) }
  end
  local size, notes = 1, {}
  numbers[1] = result
  for index = 1, cells and #cells or 0 do
    local cell = cells[index]
    size = wire.tally(cell, numbers, size)
    if cell.lapses then
      notes[#notes + 1] = cell.lapses
    end
  end
  if note then
    notes[#notes + 1] = note
  end
  return '[' .. textOf(1, size) .. ',' .. (notes[1] and cjson.encode(notes) or '[]') .. ']', key + job.keysEach
end
