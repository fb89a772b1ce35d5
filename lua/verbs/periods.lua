-- Lists the periods that were charged, as a note.
local account = require('lib.account')

return function(job)
  local opened = account.open(job, true)
  local members = redis.call('ZRANGEBYSCORE', opened[1].periodsKey, '0', '+inf')
  return require('status').NOTED, opened, { spans = table.concat(members, '\n') }
end
