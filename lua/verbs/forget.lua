-- Removes a verdict that every slot has applied, with the intent that marked it.
local drop = require('verbs.drop')
local write = require('lib.write')

return function(job)
  drop(job)
  write('UNLINK', KEYS[job.key + job.keysEach - 1])
  return require('status').DONE
end
