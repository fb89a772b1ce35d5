-- An intent is the room that a decision across slots has set aside on a cell, as a hold that never lapses by itself.
--
-- Its ticket is "~<id>/<decider>/<guards>/<paced>", and its score is `holds.BAND` plus the time when it is due.
-- `decider` is the hash tag of its verdict. `paced` is its time in a pace, if any, for whoever takes it out of that.
-- Each guard is also a member of its own, "~/<guard>:0", which keeps rivals out. A ticket as a guard pins its hold too.
-- A job with a record has the same members in a set of their own, its lock.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local write = require('lib.write')

-- For this long after it is due, an intent keeps a value that would otherwise expire.
local MARGIN = 120000
local MAX_OVERDUE, FEW = '256', 8
local format, BAND = string.format, holds.BAND
local FIRST, LAST = format('%d', BAND), format('(%d', 2 * BAND)

local intents = {}

local function guardOf(text)
  return '~/' .. text .. ':0'
end

-- Says whether the set has intents. One that is overdue is for the client to finish first, unless it has tried.
local function review(key)
  local first = redis.call('ZRANGEBYSCORE', key, FIRST, LAST, 'WITHSCORES', 'LIMIT', '0', '1')
  if first[1] and first[2] - BAND <= call.now and not call.job.patient then
    local overdue = redis.call('ZRANGEBYSCORE', key, FIRST, format('%d', BAND + call.now), 'LIMIT', '0', MAX_OVERDUE)
    error({ require('status').OVERDUE, overdue })
  end
  return first[1] ~= nil
end

function intents.review(cell)
  cell.hasIntents = review(cell.holdsKey or error({ require('status').HOLDS }))
end

function intents.pins(cell, member)
  return redis.call('ZMSCORE', cell.holdsKey, guardOf(string.match(member, '^[^@:]*')))[1]
end

local function lockOf(job)
  return job.locks and KEYS[job.key + job.keysEach - 2]
end

-- Stops a job while another decision is under way on its reservation, its idempotency key or its set of shards.
function intents.giveWay(job)
  local key, isBusy = job.key, job.locks and review(lockOf(job))
  for _, op in ipairs(job.ops) do
    for guard in string.gmatch(op.holds and job.guards or '', '[^,]+') do
      isBusy = redis.call('ZMSCORE', KEYS[key + 1], guardOf(guard))[1] and review(KEYS[key + 1]) or isBusy
    end
    key = key + op.width
  end
  if isBusy then
    error({ require('status').BUSY })
  end
end

local function ticketOf(job, guards, paced)
  return format('~%s/%s/%s/%s', job.intent, job.decider, guards, paced or '')
end

-- Takes `amount`, or keeps room for an addition if it is negative. The cell stays until `heldUntil` at least.
function intents.add(job, cell, amount, heldUntil)
  local due, guards = call.now + job.dueIn, job.guards or ''
  local moved = amount > 0 and cells.move(cell, amount, cell.op.chargedAt) or amount
  cell.hasIntents = true
  local ticket = ticketOf(job, guards, cell.pace and amount > 0 and format('%d', cell.op.chargedAt or call.now))
  -- A log's expiry is that of its last entry, and only a charge may move it.
  local keptUntil = cell.op.rule.hasEntries and call.now or due + MARGIN
  holds.add(cell, ticket, moved, math.max(heldUntil or 0, keptUntil), BAND + due)
  for guard in string.gmatch(guards, '[^,]+') do
    write('ZADD', cell.holdsKey, format('%d', 2 * BAND), guardOf(guard))
  end
  if cell.missing or cell.opened then
    holds.markFresh(cell)
  end
  cells.save(cell, 'lapse')
end

-- Leaves an intent of nothing beside a verdict, by which whoever reads the cell finds that. A cell that is
-- missing is made for it, and goes with it.
function intents.mark(job, cell)
  cell.hasIntents = true
  holds.add(cell, ticketOf(job, ''), 0, call.now, BAND + call.now + job.dueIn)
  if cell.missing then
    holds.markFresh(cell)
  end
  cells.save(cell, 'lapse')
end

-- No reader comes by to finish a lock, so it lasts only as long as the record could matter. It pins the record's key.
function intents.lock(job)
  if job.locks then
    local ttl = job.dueIn + MARGIN + job.recordTtl + call.grace
    write('ZADD', lockOf(job), format('%d', BAND + call.now + job.dueIn), ticketOf(job, ''))
    write('PEXPIRE', lockOf(job), format('%d', ttl))
    require('lib.life').lengthen(KEYS[job.key + job.keysEach - 1], ttl)
  end
end

-- Takes the job's intent out of a set, and returns its member. Where it was made is known, only that score is read.
local function extract(job, key)
  local score, start = job.asOf and job.dueIn and format('%d', BAND + job.asOf + job.dueIn), '~' .. job.intent .. '/'
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', key, score or FIRST, score or LAST)) do
    if string.sub(member, 1, #start) == start then
      write('ZREM', key, member)
      return member
    end
  end
end

function intents.unlock(job)
  return job.locks and extract(job, lockOf(job))
end

-- Puts the cell's last lapse back to that of its real holds. Beside many it stays as it is, which is only too late.
local function shorten(cell)
  local open = redis.call('ZRANGEBYSCORE', cell.holdsKey, '0', '(' .. FIRST, 'WITHSCORES', 'LIMIT', 0, FEW)
  cell.heldUntil = #open < 2 * FEW and (open[#open] or call.now) + 0 or cell.heldUntil
end

-- Format 1 also has holds with the ticket "~<id>" that lapse, which a record's `steps` stand for.
local function extractProvisional(job, cell)
  local hold = not job.decider and holds.find(cell.holdsKey, cell.op, '~' .. job.intent, cell.op.cost)
  return hold and write('ZREM', cell.holdsKey, hold.member) and hold.member
end

-- Ends the job's intent on a cell, and returns it. What it took is still in the value.
function intents.take(job, cell)
  local member = extract(job, cell.holdsKey) or extractProvisional(job, cell)
  if not member then
    return nil
  end
  local guards, pacedAt = string.match(member, '/([^/]*)/(%d*)[^/]*$')
  for guard in string.gmatch(guards or '', '[^,]+') do
    write('ZREM', cell.holdsKey, guardOf(guard))
  end
  if holds.additionOf(member) > 0 then
    require('lib.incoming').change(cell, -holds.additionOf(member))
  end
  cell.hasIntents = cell.held and review(cell.holdsKey)
  local isFresh = not cell.hasIntents and holds.endFresh(cell)
  -- A cell that has expired or been cleared has no more to do with it.
  if not cell.held then
    return nil
  end
  holds.reduce(cell, holds.amountOf(member))
  if cell.held and not cell.hasIntents then
    shorten(cell)
  end
  holds.expire(cell)
  return {
    amount = holds.amountOf(member),
    chargedAt = holds.chargeTimeOf(member),
    pacedAt = tonumber(pacedAt or ''),
    isFresh = isFresh,
  }
end

-- Gives back what an intent took, and with that any cell or window that intents alone had started.
function intents.giveBack(cell, intent, isPrevious)
  cells.move(cell, -intent.amount, intent.chargedAt)
  local isUnused = intent.isFresh and cell.value == 0 and not cell.granted
  cell.startedAt = not isUnused and cell.startedAt or nil
  if isPrevious then
    cells.write(cell)
  else
    -- Even a cell that is about to go is saved, since its pace and its claim on packs are stored beside it.
    cells.save(cell, 'lapse')
  end
  if isUnused and not cell.held then
    write('UNLINK', cell.key)
    cell.missing, cell.expiresAt, cell.ttlEndsAt = true, nil, nil
    if cell.split then
      require('lib.split').remove(cell.split)
    end
    if cell.op.listed then
      require('lib.periods').remove(cell)
    end
  end
end

return intents
