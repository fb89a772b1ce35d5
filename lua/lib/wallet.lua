-- What a charge needs to know of the packs of a name and key, so that it reads none of them.
-- Twin of memory/src/wallet.ts.
--
-- It is stored as "<left> <dueAt> <live> <serial> <head> <headLeft>": the total left, the next expiry or 0, how many
-- packs have anything left, the last serial given, and the serial of the pack that burns next with what that has left.
-- Any claims of lua/lib/claims.lua follow. Only lua/lib/packs.lua reads the last four numbers, and writes the wallet.
local call = require('lib.call')

local wallets = {}

-- Returns what is left, the next expiry, and any claims.
function wallets.parse(key, text)
  local left, dueAt, at = string.match(text.err and '' or text, '^(%d+) (%d+) %d+ %d+ %d+ %d+()')
  local claims = at and at <= #text and string.sub(text, at)
  if not left or claims and string.gsub(claims, ' [^ =]+=%d+@%d+', '') ~= '' then
    require('lib.corrupt')(key, text)
  end
  return left + 0, dueAt ~= '0' and dueAt + 0, claims
end

-- A key that has never had a pack has no wallet. A charge that its limit covers needs only the total.
function wallets.open(cell, split, key, onlyReads)
  local op, job = cell.op, call.job
  local text = redis.pcall('GET', KEYS[key]) or job.pack and '0 0 0 0 0 0'
  if not text then
    return
  end
  local left, dueAt, claims = wallets.parse(KEYS[key], text)
  local isDue = dueAt and dueAt <= call.now
  if isDue or claims or split.credits or job.verb ~= 'charge' or cell.value + op.cost > op.limit then
    split.wallet =
      { key = KEYS[key], packsKey = KEYS[key + 1], left = left, dueAt = dueAt or 0, claims = claims, text = text }
    if isDue then
      require('lib.packs').expire(split.wallet, op, onlyReads or call.isTrial)
    end
    -- Whatever could fail once the job has begun to write is tried now.
    if not onlyReads then
      require('lib.packs').check(split.wallet, split.credits and KEYS[key - 1])
    end
    require('lib.claims').show(cell)
  elseif left > 0 then
    split.inPacks = left
  end
end

return wallets
