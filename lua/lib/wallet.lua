-- What a charge needs to know of the packs of a name and key, so that it reads none of them.
-- Twin of memory/src/wallet.ts.
--
-- It is stored as "<left> <live> <serial> <dueAt> <head> <headLeft>": the total left, how many packs have any, the last
-- serial given, the next expiry or 0, and the serial of the pack that burns next with what it has left.
-- A claim " <period>=<amount>@<until>" follows for each period whose holds count on the packs.
-- Other periods leave that much.
local call = require('lib.call')
local write = require('lib.write')

local format = string.format

local wallets = {}

local function periodOf(cell)
  return string.match(cell.key, '[^:]+:[^:]+$')
end

-- A key that has never had a pack has no wallet, unless it is `needed`.
function wallets.read(key, packsKey, needed)
  local text = redis.pcall('GET', key) or needed and '0 0 0 0 0 0'
  if not text then
    return nil
  end
  local left, rest, dueAt, claims = string.match(text.err and '' or text, '^(%d+)( %d+ %d+ (%d+) %d+ %d+)(.*)')
  if not left or claims ~= '' and string.gsub(claims, ' [^ =]+=%d+@%d+', '') ~= '' then
    require('lib.corrupt')(key, text)
  end
  -- `rest` is taken apart only by lua/lib/packs.lua, which few calls need.
  return {
    key = key,
    packsKey = packsKey,
    left = left + 0,
    dueAt = dueAt + 0,
    rest = rest,
    claims = claims ~= '' and claims,
    text = text,
  }
end

function wallets.save(wallet)
  local rest = wallet.head
    and format(' %d %d %d %d %d', wallet.live, wallet.serial, wallet.dueAt, wallet.head, wallet.headLeft)
  local text = format('%d%s%s', wallet.left, rest or wallet.rest, wallet.claims or '')
  if text ~= wallet.text then
    write('SET', wallet.key, text)
    wallet.text = text
  end
end

-- Puts what the period may count on in its split.
local function show(cell)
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

function wallets.open(cell, key, onlyReads)
  local op, split = cell.op, cell.split
  local wallet = wallets.read(KEYS[key], KEYS[key + 1], call.job.pack)
  if not wallet then
    return
  end
  split.wallet = wallet
  if wallet.dueAt > 0 and wallet.dueAt <= call.now then
    require('lib.packs').expire(wallet, op, onlyReads or call.isTrial)
  end
  -- Whatever could fail once the job has begun to write is tried now.
  if not onlyReads and (split.credits or cell.value + (op.actual or 0) + op.cost > op.limit) then
    require('lib.packs').check(wallet, split.credits and split.drawsKey)
  end
  if wallet.claims then
    show(cell)
  elseif op.credits and wallet.left > 0 then
    split.inPacks = wallet.left
  end
end

-- Called as the cell is saved. Its holds need `wanted` more than the period itself has left.
function wallets.follow(cell, wanted)
  local wallet, claims = cell.split.wallet, ''
  for claim, period, at in string.gmatch(wallet.claims or '', '( ([^ =]+)=%d+@(%d+))') do
    claims = at + 0 > call.now and period ~= periodOf(cell) and claims .. claim or claims
  end
  if wanted > 0 and cell.op.credits then
    claims = format('%s %s=%d@%d', claims, periodOf(cell), wanted, cell.heldUntil)
  end
  wallet.claims = claims ~= '' and claims
  show(cell)
  wallets.save(wallet)
end

return wallets
