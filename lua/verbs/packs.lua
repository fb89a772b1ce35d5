-- Lists the packs, as a note.
local account = require('lib.account')

return function(job)
  local opened = account.open(job, true)
  local wallet = opened[1].split.wallet
  return require('status').NOTED, opened, { packs = wallet and require('lib.packs').all(wallet) or '' }
end
