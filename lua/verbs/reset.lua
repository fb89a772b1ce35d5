-- Removes every key of the job but a journal, which gets a line. It clears a corrupt value too.
local write = require('lib.write')

local function close(op, key, journalKey)
  local books = require('lib.books')
  local readable, cell = pcall(require('lib.cell').read, key, op)
  if readable and books.settled(cell) ~= 0 then
    cell.journalKey = journalKey
    redis.call('XLEN', journalKey)
    books.append(cell, -books.settled(cell), 0, op.stop < 2 ^ 53 and op.stop + op.retain or nil)
  end
end

return function(job)
  local doomed, journals, key = {}, {}, job.key
  for _, op in ipairs(job.ops) do
    if op.journal then
      -- The key of the marks follows it, whether or not the limit was given with them.
      local journal = key + op.width - 2
      journals[journal] = true
      close(op, KEYS[key], KEYS[journal])
    end
    key = key + (op.width or 0)
  end
  for index = job.key, job.key + job.keysEach - 1 do
    doomed[#doomed + 1] = not journals[index] and KEYS[index] or nil
  end
  write('UNLINK', unpack(doomed))
  return require('status').DONE
end
