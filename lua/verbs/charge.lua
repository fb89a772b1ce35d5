-- Applies every cost or none. One whose intent is being applied was judged when that was made.
local judge = require('lib.account').judge
local spend = require('lib.spend')

local function all()
  return 1
end

return function(job)
  return spend(job, job.phase == 'apply' and all or judge)
end
