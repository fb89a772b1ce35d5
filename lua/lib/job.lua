-- Runs one job of any kind, and returns its result as text. No error escapes to the other jobs.
--
-- A verb takes the job, and returns how many of its copies went through or a status, then any cells and any note.
-- It stops early by raising { status, note }.
local call = require('lib.call')
local wire = require('wire')

-- `unpack` stops short of 8,000 items.
local CHUNK = 4000

local numbers, job, verb, readAt = { 0, 0, 0, 0, 0, 0, 0, 0 }, nil, nil, nil

local function load(list, at)
  readAt = at
  job, at = wire.job(list, at)
  local ops = {}
  for index = 1, job.size do
    local op
    op, at = wire.op(list, at)
    ops[index], op.rule = op, require('rules.' .. op.rule)
  end
  job.ops, call.job, verb = ops, job, require('verbs.' .. job.verb)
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

return function(list, at, key, stale, notes)
  if stale then
    return require('status').STALE
  elseif readAt ~= at then
    load(list, at)
  end
  job.key = key
  local finished, result, cells, note = pcall(run)
  if not finished and type(result) == 'table' and result[1] then
    result, note = result[1], result[2]
  elseif not finished then
    result, note = require('status').FAILED, { text = result.err or tostring(result) }
  end
  local size = 1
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
  return textOf(1, size)
end
