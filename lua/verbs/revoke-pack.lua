-- Takes what is left of a pack, and whatever a refund would give it later. The note has the pack as it was before.
local account = require('lib.account')
local call = require('lib.call')
local packs = require('lib.packs')

return function(job)
  local opened = account.open(job)
  local wallet = opened[1].split.wallet
  local pack = packs.named(wallet, job.pack[1])
  local before = pack and packs.format(pack) or ''
  if pack and pack.mark == 0 and (pack.expiresAt == 0 or pack.expiresAt > call.now) then
    wallet.left = wallet.left - pack.left
    pack.left, pack.revoked, pack.mark = 0, pack.left, 1
    pack.keptUntil = math.max(pack.keptUntil, packs.keptUntil(opened[1].op, call.now))
    packs.store(wallet, pack)
    packs.review(wallet)
    packs.save(wallet)
  end
  return require('status').NOTED, opened, { packs = before }
end
