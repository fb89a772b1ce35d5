-- Answers with the verdict on an intent, as a note. If there is none, the answer is no, and it is stored so that a
-- decision which is still on its way is turned down. No two servers' clocks need agree for that.
local write = require('lib.write')

-- A decision has ten seconds at most.
local NO, NO_TTL = 'no', '120000'

return function(job)
  local verdict = redis.call('GET', KEYS[job.key])
  if not verdict then
    write('SET', KEYS[job.key], NO, 'PX', NO_TTL)
  end
  return require('status').NOTED, nil, { text = verdict ~= NO and verdict or nil }
end
