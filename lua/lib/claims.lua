-- What the open holds of each period count on from a wallet's packs, which every other period leaves for them.
-- A claim is " <window>:<bucket>=<amount>@<until>", at the end of the wallet. Twin of memory/src/split.ts.
local call = require('lib.call')

local claims = {}

local function periodOf(cell)
  return string.match(cell.key, '[^:]+:[^:]+$')
end

-- Puts what the period may count on in its split.
function claims.show(cell)
  local split, claimed, lastsUntil = cell.split, 0, 0
  local wallet = split.wallet
  local left = cell.op.credits and wallet.left or 0
  for period, amount, at in string.gmatch(wallet.claims or '', ' ([^ =]+)=(%d+)@(%d+)') do
    if at + 0 > call.now and period ~= periodOf(cell) then
      claimed, lastsUntil = claimed + amount, math.max(lastsUntil, at)
    end
  end
  split.inPacks, split.claimed = left > 0 and left or nil, left > 0 and claimed > 0 and math.min(claimed, left) or nil
  cell.fitsAt = split.claimed and lastsUntil
end

-- Called as the cell is saved. Its holds need `wanted` more than the period itself has left.
function claims.follow(cell, wanted)
  local wallet, kept = cell.split.wallet, ''
  for claim, period, at in string.gmatch(wallet.claims or '', '( ([^ =]+)=%d+@(%d+))') do
    kept = at + 0 > call.now and period ~= periodOf(cell) and kept .. claim or kept
  end
  if wanted > 0 and cell.op.credits then
    kept = string.format('%s %s=%d@%d', kept, periodOf(cell), wanted, cell.heldUntil)
  end
  wallet.claims = kept ~= '' and kept
  claims.show(cell)
  require('lib.packs').save(wallet)
end

return claims
