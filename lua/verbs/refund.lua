-- Gives each cost back, and frees the idempotency key. An operation with a note is given back only once.
local account = require('lib.account')
local call = require('lib.call')
local undo = require('lib.undo')

return function(job)
  local opened = account.open(job)
  local record = job.recordTtl and require('lib.record').find(job)
  for _, cell in ipairs(opened) do
    local notes = cell.noteKey and require('lib.notes')
    if not (notes and notes.read(cell.noteKey)) then
      undo(cell, job.ticket)
      if notes then
        notes.write(cell.noteKey, cell.op, { cost = cell.op.cost, lapsesAt = call.now, by = 'cancel' })
      end
    end
  end
  if record then
    require('lib.record').forget(job, record)
  end
  return 1, opened
end
