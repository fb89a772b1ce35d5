-- The journal and the thresholds, which follow what is settled: a value without its open holds.
-- Twin of memory/src/books.ts.
local call = require('lib.call')
local life = require('lib.life')
local write = require('lib.write')

local format = string.format

local books = {}

function books.settled(cell)
  return cell.op.rule.signed and cell.value + (cell.held or 0) or cell.value - (cell.held or 0)
end

local isCleared = false

-- A command that the ACL forbids would fail after the job's first writes. Where Redis cannot simply be asked, the
-- command is tried on the receipt, which is never a stream.
local function checkPermission(...)
  if not (redis.acl_check_cmd and redis.acl_check_cmd(...)) then
    local reply = redis.pcall(...)
    if reply and reply.err and not string.find(reply.err, 'WRONGTYPE', 1, true) then
      error(reply)
    end
  end
end

-- Fails unless a line can be written.
local function checkJournal(key)
  redis.call('XLEN', key)
  if not isCleared then
    checkPermission('XADD', KEYS[1], 'NOMKSTREAM', '*', 'verb', '')
    checkPermission('XREVRANGE', KEYS[1], '+', '-')
    isCleared = true
  end
end

-- Takes the cell's keys from `key` on, and returns the next. Whatever could fail later is tried now, before any write.
function books.open(cell, key, onlyReads)
  local op = cell.op
  if op.journal then
    cell.journalKey, cell.journalled, key = KEYS[key], books.settled(cell), key + 1
    if not onlyReads then
      checkJournal(cell.journalKey)
    end
  end
  if op.marks then
    cell.marksKey, cell.marksText, key = KEYS[key], redis.call('GET', KEYS[key]), key + 1
  end
  return key
end

-- `endsAt` is when a window's journal goes. Any other is trimmed, line by line. `paid` is what lua/lib/split.lua gave.
function books.append(cell, amount, total, endsAt, as, paid)
  local op, job, now = cell.op, call.job, call.now
  local key, ttl = cell.journalKey, (endsAt or now + op.retain) - now
  if ttl <= 0 then
    return
  end
  local line, left = require('lib.line'), redis.call('PTTL', key)
  ttl = ttl + call.grace
  local id, oldest = line.id(op.start, op.stop, now, job.now), line.oldest(op, now, left, ttl)
  local verb, label = as or job.as, not as and job.label
  amount, total = format('%d', amount), format('%d', total)
  write()
  local written, failure = line.add(key, id, oldest, verb, label, amount, total, paid)
  local last = not written and redis.call('XREVRANGE', key, '+', '-', 'COUNT', '1')[1]
  if last then
    -- A clock has gone back, so the line goes just after the last one.
    local at, number = string.match(last[1], '^(%d+)-(%d+)$')
    written, failure = line.add(key, format('%s-%d', at, number + 1), oldest, verb, label, amount, total, paid)
  end
  if not written then
    error(failure)
  end
  line.keep(key, left, ttl)
end

-- The key of the marks holds the start of their window, then each mark that has fired in it. Only a first-hit window
-- needs that start: any other has a key of its own, whatever zone it began in.
local function fire(cell, endsAt, isReached)
  local start = format('%d ', cell.startedAt or cell.op.start)
  local before = cell.marksText
  local stored = before and (not cell.startedAt or string.sub(before, 1, #start) == start) and before or start
  local text = stored
  for index, mark in ipairs(cell.op.marks) do
    if isReached(cell, mark) and not string.find(text, ' ' .. mark .. ' ', 1, true) then
      text, cell.fired = text .. mark .. ' ', (cell.fired or 0) + 2 ^ (index - 1)
    end
  end
  local ttl = endsAt - call.now + call.grace
  if text ~= stored and before then
    write('SET', cell.marksKey, text, 'KEEPTTL')
  elseif text ~= stored then
    write('SET', cell.marksKey, text, 'PX', format('%d', ttl))
  end
  -- A hold keeps the value for longer, and the marks must last as long.
  if before and (text ~= stored or cell.heldUntil) then
    life.lengthen(cell.marksKey, ttl)
  end
  cell.marksText = text ~= stored and text or before
end

local function isUsed(cell, mark)
  local used, percent = books.settled(cell), string.match(mark, '^(%d+)%%$')
  local allowance = require('lib.usage').allowance(cell, cell.op) + (cell.split and cell.split.rolled or 0)
  -- A prepaid wallet has no allowance to use a share of.
  if percent and allowance == 0 and cell.split then
    return false
  end
  return used > 0 and used >= (percent and math.ceil((allowance + 0.0) * percent / 100) or mark + 0)
end

local function isWhole(_, mark)
  return mark == '100%'
end

-- Called for a cell that had no room. A cost above the whole limit says nothing of how much is left.
function books.refused(cell)
  local op = cell.op
  local isOnlyPaced = cell.pace and op.cost <= op.rule.room(cell, op, call.now)
  if op.cost <= op.rule.capacity(cell, op) and not (call.isTrial or isOnlyPaced) then
    fire(cell, math.max(op.rule.expiry(cell, op, call.now) + (op.retain or 0), cell.heldUntil or 0), isWhole)
  end
end

-- Called as the cell is saved. `endsAt` is when its value stops mattering, if ever.
function books.record(cell, endsAt, as, paid)
  if call.isTrial then
    return
  end
  local settled = books.settled(cell)
  if cell.op.journal and settled ~= cell.journalled then
    books.append(cell, settled - cell.journalled, settled, endsAt, as, paid)
    cell.journalled = settled
  end
  local lastsUntil = endsAt and math.max(endsAt, cell.heldUntil or 0)
  if cell.op.marks and not as and lastsUntil > call.now then
    fire(cell, lastsUntil, isUsed)
  end
end

return books
