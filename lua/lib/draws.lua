-- What a period has drawn from which pack, as a stack, so that a refund unwinds in reverse.
-- Twin of memory/src/wallet.ts.
--
-- A draw is " <depth> <serial> <amount>". The split has the top one, and a sorted set those under it, scored by depth.
local call = require('lib.call')
local packs = require('lib.packs')
local write = require('lib.write')

local format, min = string.format, math.min

local draws = {}

local function topOf(split)
  local depth, serial, amount = string.match(split.top or ' 0 0 0', '(%d+) (%d+) (%d+)')
  return depth + 0, serial + 0, amount + 0
end

local function push(split, serial, amount)
  local depth, last, drawn = topOf(split)
  if last ~= serial and depth > 0 then
    write('ZADD', KEYS[split.at + 1], format('%d', depth), split.top)
    split.isPushed = true
  end
  split.top =
    format(' %d %d %d', last == serial and depth or depth + 1, serial, last == serial and drawn + amount or amount)
end

-- Takes up to `most` off the top draw, and returns how much and whose it was.
local function pop(split, most)
  local depth, serial, drawn = topOf(split)
  if drawn > most then
    split.top = format(' %d %d %d', depth, serial, drawn - most)
    return most, serial
  end
  local under = format('%d', depth - 1)
  split.top = redis.call('ZRANGEBYSCORE', KEYS[split.at + 1], under, under)[1]
  if split.top then
    write('ZREM', KEYS[split.at + 1], split.top)
  end
  return drawn, serial
end

-- The wallet has the whole `amount`.
function draws.take(cell, amount)
  local op, split = cell.op, cell.split
  local wallet = split.wallet
  wallet.left = wallet.left - amount
  packs.unfold(wallet)
  while amount > 0 and wallet.head > 0 and not call.isTrial do
    local part = min(amount, wallet.headLeft)
    push(split, wallet.head, part)
    if part < wallet.headLeft then
      wallet.headLeft = wallet.headLeft - part
    else
      -- A refund may still come for as long as the period lasts.
      local pack = packs.find(wallet, wallet.head)
      pack.left, pack.spent, pack.keptUntil = 0, pack.spent + part, packs.keptUntil(op, math.max(call.now, op.stop))
      packs.store(wallet, pack)
      packs.review(wallet)
    end
    amount = amount - part
  end
end

-- What a pack that has ended would get is lost.
local function refill(wallet, pack, amount)
  local hasExpired = pack.expiresAt > 0 and pack.expiresAt <= call.now
  local into = pack.mark == 1 and 'revoked' or hasExpired and 'expired' or 'left'
  pack.spent, pack[into] = pack.spent - amount, pack[into] + amount
  if into == 'left' then
    wallet.left, pack.keptUntil = wallet.left + amount, 0
  end
  packs.store(wallet, pack)
end

function draws.giveBack(cell, amount)
  local split = cell.split
  local wallet = split.wallet
  if call.isTrial or not wallet then
    return
  end
  packs.unfold(wallet)
  while amount > 0 and split.top do
    local part, serial = pop(split, amount)
    local pack = packs.find(wallet, serial)
    if pack then
      refill(wallet, pack, part)
    end
    amount = amount - part
  end
  packs.review(wallet)
end

return draws
