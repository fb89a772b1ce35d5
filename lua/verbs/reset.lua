-- Removes every key of the job but a journal, which gets a line. It clears a corrupt value too.
local write = require('lib.write')

local function unpaid(splitKey)
  local readable, split = pcall(require('lib.split').read, splitKey)
  local hasPaid = readable and split.paid > 0
  return hasPaid and string.format('%d %d %d', -(split.rollover or 0), -(split.credits or 0), -(split.overage or 0))
end

local function close(op, key, journalKey, splitKey)
  local books = require('lib.books')
  local readable, cell = pcall(require('lib.cell').read, key, op)
  if readable and books.settled(cell) ~= 0 then
    cell.journalKey = journalKey
    redis.call('XLEN', journalKey)
    books.append(cell, -books.settled(cell), 0, op.stop < 2 ^ 53 and op.stop + op.retain or nil, nil, unpaid(splitKey))
  end
end

-- Without the record of its shards, a counter would read 0 though they are full.
local function checkWhole(key)
  local text = redis.pcall('GET', key)
  if type(text) == 'string' and string.find(text, '^0 part=%d+$') then
    require('lib.corrupt')(key, text)
  end
end

return function(job)
  local doomed, journals, key = {}, {}, job.key
  for _, op in ipairs(job.ops) do
    if op.rule.isWhole then
      checkWhole(KEYS[key])
    end
    if op.journal then
      -- The keys of the split and its draws come before it, and that of the marks after, whatever the limit was given
      -- with.
      local journal = key + op.width - 2
      journals[journal] = true
      close(op, KEYS[key], KEYS[journal], KEYS[journal - 2])
    end
    key = key + (op.width or 0)
  end
  for index = job.key, job.key + job.keysEach - 1 do
    doomed[#doomed + 1] = not journals[index] and KEYS[index] or nil
  end
  write('UNLINK', unpack(doomed))
  return require('status').DONE
end
