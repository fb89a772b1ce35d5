-- Runs one job of any kind. Everything is read before anything is charged, and no error escapes to the other jobs.
-- Its `count` operations are in `batch` from `first` on, and its keys in KEYS from `firstKey` to `lastKey`.
local account = require('lib.account')
local holds = require('lib.holds')
local once = require('lib.once')
local verbs = require('lib.verbs')

local PLAIN_CHARGE = { verb = 'charge' }
local OPERATION = 5

local function operationsOf(batch, first, count)
  local ops = {}
  for index = 1, count do
    local at = first + (index - 1) * OPERATION
    local op = type(batch[at + 4]) == 'table' and batch[at + 4] or { kind = 'fixed' }
    op.cost, op.limit, op.start, op.stop = unpack(batch, at, at + 3)
    ops[index] = op
  end
  return ops
end

local function run(job, ops, copies, clock, firstKey, lastKey)
  if job.verb == 'reset' then
    -- Nothing is read, so this also clears a corrupt value.
    redis.call('UNLINK', unpack(KEYS, firstKey, lastKey))
    return { passed = 1 }
  end
  -- A reservation id comes from outside, so nothing in it is acted on until its ticket is found.
  local closes = verbs[job.verb] == verbs.settle and not job.decided
  if closes and not holds.find(KEYS[firstKey + 1], job.ticket, ops[1].cost, clock.now) then
    return { passed = 0 }
  end
  local index = firstKey - 1
  local function nextKey()
    index = index + 1
    return KEYS[index]
  end

  local accounts = {}
  for position = 1, #ops do
    accounts[position] = account.open(ops[position], clock, nextKey, job.verb ~= 'peek')
  end
  local record = job.once and once.open(nextKey(), job, clock)
  local replay = (job.verb == 'charge' or job.verb == 'clamp') and record and record.memory or nil
  local passed = replay and 0 or verbs[job.verb](job, accounts, record, copies)
  for position, self in ipairs(accounts) do
    accounts[position] = account.report(self)
  end
  return { passed = passed, replay = replay, tallies = accounts[1] and accounts }
end

return function(job, batch, first, count, copies, now, grace, firstKey, lastKey)
  local clock = { now = now }
  function clock.ttl(at)
    return at - now + grace
  end
  local ops = operationsOf(batch, first, count)
  local finished, result = pcall(run, job or PLAIN_CHARGE, ops, copies, clock, firstKey, lastKey)
  if finished or result.status then
    return result
  end
  return { status = 'failed', text = result.err or result }
end
