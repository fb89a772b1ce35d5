-- The journal and the thresholds, which follow what is settled: a value without its open holds.
-- Twin of memory/src/books.ts.
local call = require('lib.call')
local write = require('lib.write')

local format = string.format

local books = {}

function books.settled(cell)
  return cell.op.rule.signed and cell.value + (cell.held or 0) or cell.value - (cell.held or 0)
end

-- Takes the cell's keys from `key` on, and returns the next. Whatever could fail later is tried now, before any write.
function books.open(cell, key, onlyReads)
  local op = cell.op
  if op.journal then
    cell.journalKey, cell.journalled, key = KEYS[key], books.settled(cell), key + 1
    if not onlyReads then
      redis.call('XLEN', cell.journalKey)
    end
  end
  if op.marks then
    cell.marksKey, cell.marksText, key = KEYS[key], redis.call('GET', KEYS[key]), key + 1
  end
  return key
end

-- `endsAt` is when a window's journal goes. Any other is trimmed, line by line.
function books.append(cell, amount, total, endsAt, as)
  local op, job, now = cell.op, call.job, call.now
  local key, ttl = cell.journalKey, (endsAt or now + op.retain) - now
  if ttl <= 0 then
    return
  end
  local line = require('lib.line')
  local id, oldest = line.id(op, job, now), not endsAt and format('%d', math.max(0, now - op.retain))
  local verb, label = as or job.as, not as and job.label
  amount, total = format('%d', amount), format('%d', total)
  write()
  local written, failure = line.add(key, id, oldest, verb, label, amount, total)
  local last = not written and redis.call('XREVRANGE', key, '+', '-', 'COUNT', '1')[1]
  if last then
    -- A clock has gone back, so the line goes just after the last one.
    local at, number = string.match(last[1], '^(%d+)-(%d+)$')
    written, failure = line.add(key, format('%s-%d', at, number + 1), oldest, verb, label, amount, total)
  end
  if not written then
    error(failure)
  end
  redis.call('PEXPIRE', key, format('%d', ttl + call.grace))
end

-- The key of the marks holds the start of their window, then each mark that has fired in it.
local function fire(cell, endsAt)
  local op, used = cell.op, books.settled(cell)
  local start = format('%d ', cell.startedAt or op.start)
  local stored = cell.marksText and string.sub(cell.marksText, 1, #start) == start and cell.marksText or start
  local text, allowance = stored, op.rule.capacity(cell, op)
  for index, mark in ipairs(op.marks) do
    local percent = string.match(mark, '^(%d+)%%$')
    local reached = used > 0 and used >= (percent and math.ceil((allowance + 0.0) * percent / 100) or mark + 0)
    if reached and not string.find(text, ' ' .. mark .. ' ', 1, true) then
      text, cell.fired = text .. mark .. ' ', (cell.fired or 0) + 2 ^ (index - 1)
    end
  end
  -- A hold keeps the value for longer, and the marks must last as long.
  if text ~= stored or text ~= start and cell.heldUntil then
    cell.marksText = text
    write('SET', cell.marksKey, text, 'PX', format('%d', endsAt - call.now + call.grace))
  end
end

-- Called as the cell is saved. `endsAt` is when its value stops mattering, if ever.
function books.record(cell, endsAt, as)
  local settled = books.settled(cell)
  if cell.op.journal and settled ~= cell.journalled then
    books.append(cell, settled - cell.journalled, settled, endsAt, as)
    cell.journalled = settled
  end
  local lastsUntil = endsAt and math.max(endsAt, cell.heldUntil or 0)
  if cell.op.marks and not as and lastsUntil > call.now then
    fire(cell, lastsUntil)
  end
end

return books
