-- Adds a pack unless its id is taken. The note has the pack with that id, or says why there is none.
local account = require('lib.account')
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local packs = require('lib.packs')

local MAX_LIVE = 1000

local function add(wallet, id, amount, priority, expiresAt)
  local found = packs.named(wallet, id)
  if found then
    return { packs = packs.format(found), replayed = true }
  end
  local refusal = expiresAt > 0 and expiresAt <= call.now and 'expired'
    or wallet.live >= MAX_LIVE and 'too-many'
    or amount > MAX - wallet.left and 'too-much'
  if refusal then
    return { refusal = refusal }
  end
  local pack = packs.add(wallet, id, amount, priority, expiresAt)
  packs.review(wallet)
  packs.save(wallet)
  return { packs = packs.format(pack) }
end

return function(job)
  local opened = account.open(job)
  return require('status').NOTED, opened, add(opened[1].split.wallet, unpack(job.pack))
end
