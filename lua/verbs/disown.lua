-- Says that the caller with this ticket never heard its answer. It is answered with the record once no caller has, for
-- then the charge is to be taken back, so that a retry runs the work.
local records = require('lib.record')
local status = require('status')

return function(job)
  local record = records.find(job)
  local from, to = string.find(record and record.answered or '', job.ticket .. ' ', 1, true)
  if from then
    record.answered = string.sub(record.answered, 1, from - 1) .. string.sub(record.answered, to + 1)
    records.rewrite(job, record)
  elseif record and record.ticket == job.ticket and not record.disowned then
    record.disowned = true
    records.rewrite(job, record)
  end
  if records.isUnheard(record) then
    return status.REPLAYED, nil, record
  end
  return status.DONE
end
