-- Answers with the reply to a call that was never heard of, from its receipt, as a note. If it was not applied, the
-- receipt is taken so that it never will be.
local call = require('lib.call')
local write = require('lib.write')

return function(job)
  local saved = redis.call('GET', KEYS[job.key])
  if saved and saved >= job.serial then
    return require('status').NOTED, nil, { text = string.sub(saved, #job.serial + 1) }
  end
  write('SET', KEYS[job.key], string.format('%s[%d]', job.serial, call.time), 'PX', call.receiptTtl)
  return require('status').DONE
end
