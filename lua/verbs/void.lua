-- Takes back a keyed charge whose answer was never heard, so that its retry runs afresh. It is closed if the charge
-- stands: a retry has heard its answer, or what it added has been spent. A job with operations and no `facts`
-- does not know yet when the charge was made, and is answered with the record.
local account = require('lib.account')
local attempt = require('lib.attempt')
local records = require('lib.record')
local status = require('status')
local undo = require('lib.undo')
local write = require('lib.write')

return function(job)
  local record, current = records.find(job), attempt.read(job)
  if current and current.ticket == job.ticket then
    write('UNLINK', attempt.keyOf(job))
  end
  local from, to = string.find(record and record.answered or '', job.ticket .. ' ', 1, true)
  if from then
    record.answered = string.sub(record.answered, 1, from - 1) .. string.sub(record.answered, to + 1)
    records.rewrite(job, record)
  elseif record and record.ticket == job.ticket and not record.disowned then
    record.disowned = true
    records.rewrite(job, record)
  end
  if not (record and record.disowned) then
    return status.DONE
  elseif (record.answered or '') ~= '' then
    return status.CLOSED
  elseif job.size > 0 and not job.facts then
    return status.REPLAYED, account.open(job, true), record
  end
  local opened = account.open(job)
  for _, cell in ipairs(opened) do
    if cell.op.cost < 0 and cell.value + cell.op.cost < cell.op.lower then
      return status.CLOSED
    end
  end
  for _, cell in ipairs(opened) do
    undo(cell, record.ticket)
  end
  job.ticket = record.ticket
  records.forget(job, record)
  return status.DONE
end
