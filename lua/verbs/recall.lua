-- Answers with the reply to a call that was never heard of, from its receipt, as a note. If it was not applied, the
-- receipt is taken so that it never will be.
local call = require('lib.call')
local write = require('lib.write')

return function(job)
  local saved = redis.call('GET', KEYS[job.key])
  if not saved or string.sub(saved, 1, #job.serial) < job.serial then
    write('SET', KEYS[job.key], job.serial .. cmsgpack.pack({ call.time }), 'PX', call.receiptTtl)
    return require('status').DONE
  end
  local reply = require('lib.saved')(saved, job.serial)
  for index = 1, #reply do
    -- cjson keeps 14 digits.
    reply[index] = type(reply[index]) == 'number' and string.format('%d', reply[index]) or reply[index]
  end
  return require('status').NOTED, nil, { text = cjson.encode(reply) }
end
