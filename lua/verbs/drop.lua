-- Ends the job's intent wherever its operations have it, and gives back what it took.
local account = require('lib.account')
local intents = require('lib.intents')

return function(job)
  local opened = account.open(job)
  for _, cell in ipairs(opened) do
    for _, each in ipairs({ cell, cell.previous }) do
      local intent = intents.take(job, each)
      if intent and each.pace then
        -- The start to correct is the intent's, if it made one, and not that of the operation that met it.
        each.pace.chargedAt = intent.pacedAt or -math.huge
      end
      if intent then
        intents.giveBack(each, intent, each ~= cell)
      end
    end
  end
  intents.unlock(job)
  return 1, opened
end
