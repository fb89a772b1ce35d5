-- One commit across slots. Each phase wraps the ordinary verb of a step, and returns what a verb does.
--
-- prepare  tries the verb, and if it would go through sets aside what it would take, as an intent on each cell.
-- decide   runs the verb, and if it goes through writes the verdict, unless lua/verbs/verdict.lua has said no.
-- apply    runs the verb as of its prepare, paid from its intents. Without those it has run before, and does nothing.
-- ask      only tries the verb, for a decision that another step has stopped.
local account = require('lib.account')
local call = require('lib.call')
local intents = require('lib.intents')
local status = require('status')
local write = require('lib.write')

local phases = {}

local function wentThrough(result)
  return result > 0 or result == status.DONE or result == status.LATE
end

-- Runs the verb with its writes left out. Two must be made even so: the sweep of a backlog, and a replay's.
function phases.ask(job, verb)
  local budget = call.budget
  call.isTrial = true
  local finished, result, tried, note = pcall(verb, job)
  call.isTrial, call.budget = false, budget
  if not finished then
    if type(result) == 'table' and result[1] == status.AGAIN then
      account.open(job)
    end
    error(result, 0)
  elseif result == status.REPLAYED then
    return verb(job)
  end
  return result, tried, note
end

-- What the verb took in its trial. What it gives back needs no room, unless it is an addition. A set takes nothing.
local function takenFrom(job, cell, tried)
  local op = cell.op
  tried = job.verb ~= 'set' and job.verb ~= 'create' and tried
  local taken = tried and (op.rule.signed and cell.value - tried.value or tried.value - cell.value) or 0
  return (taken > 0 or op.cost < 0) and taken or 0
end

function phases.prepare(job, verb)
  local result, tried, note = phases.ask(job, verb)
  if wentThrough(result) then
    for index, cell in ipairs(account.open(job)) do
      local trial = tried and tried[index]
      -- A shadow limit that would have refused has no part in it.
      if not (trial and trial.verdict) then
        intents.add(job, cell, takenFrom(job, cell, trial), trial and trial.heldUntil)
      end
    end
    intents.lock(job)
  end
  return result, tried, note
end

function phases.decide(job, verb)
  local key = KEYS[job.key + job.keysEach - (job.locks and 3 or 1)]
  if redis.call('GET', key) then
    return status.BUSY
  end
  local result, opened, note = verb(job)
  if wentThrough(result) then
    local home = opened and opened[1]
    write('SET', key, string.format('%d %d %s', call.now, home and home.standing or job.known or 0, job.plan))
    if home and not home.missing then
      intents.mark(job, home)
    elseif job.verb == 'reset' then
      intents.mark(job, account.open(job)[1])
    end
  end
  return result, opened, note
end

function phases.apply(job, verb)
  call.now = job.asOf
  local opened, isDue, taken = account.open(job), intents.unlock(job), {}
  for index, cell in ipairs(opened) do
    local intent = intents.take(job, cell)
    if intent and intent.amount > 0 then
      cell.prepaid, taken[index] = intent.amount, intent
    elseif intent then
      intents.giveBack(cell, intent)
    end
    isDue = isDue or intent
  end
  if not isDue then
    return status.DONE
  end
  call.opened = opened
  local finished, failure = pcall(verb, job)
  call.opened = false
  for index, intent in pairs(taken) do
    local cell = opened[index]
    if cell.prepaid > 0 then
      intent.amount, cell.prepaid = cell.prepaid, nil
      intents.giveBack(cell, intent)
    end
  end
  if not (finished or type(failure) == 'table' and failure[1] == status.ENDED) then
    error(failure, 0)
  end
  return 1, opened
end

return phases
