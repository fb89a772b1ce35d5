-- The packs of a wallet: one sorted set, whose scores fall in bands. Twin of memory/src/wallet.ts.
--
-- PACK    + serial    "<serial> <amount> <left> <spent> <expired> <revoked> <priority> <addedAt> <expiresAt>
--                      <keptUntil> <1 if revoked> <id>"
-- ID      + serial    "i<id>"
-- QUEUE   - priority  "q<expiresAt><serial>" for a live pack, in 16 digits each, so that the first burns next
-- EXPIRY  + time      "e<serial>" for a live pack that expires
-- FORGET  + time      "f<serial>" for one that has ended
--
-- Charges on the pack that burns next change only the wallet, whose `headLeft` is then ahead of this set.
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local write = require('lib.write')

local BAND = 2 ^ 49
local PACK, ID, QUEUE, EXPIRY, FORGET = 0, BAND, 2.5 * BAND, 3 * BAND, 4 * BAND
local FIELDS =
  { 'serial', 'amount', 'left', 'spent', 'expired', 'revoked', 'priority', 'addedAt', 'expiresAt', 'keptUntil', 'mark' }
local LEAST_KEPT, MOST_FORGOTTEN = 90 * 86400000, '20'
local format = string.format

local packs = {}

local function range(wallet, from, to, ...)
  return redis.call('ZRANGEBYSCORE', wallet.packsKey, format('%d', from), format('%d', to), ...)
end

function packs.unfold(wallet)
  if not wallet.head then
    local live, serial, head, headLeft = string.match(wallet.text, '^%d+ %d+ (%d+) (%d+) (%d+) (%d+)')
    wallet.live, wallet.serial, wallet.head, wallet.headLeft = live + 0, serial + 0, head + 0, headLeft + 0
  end
end

function packs.save(wallet)
  packs.unfold(wallet)
  local totals = format('%d %d %d %d', wallet.left, wallet.dueAt, wallet.live, wallet.serial)
  local text = format('%s %d %d%s', totals, wallet.head, wallet.headLeft, wallet.claims or '')
  if text ~= wallet.text then
    write('SET', wallet.key, text)
    wallet.text = text
  end
end

local function parse(wallet, text)
  local found = { string.match(text, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%-?%d+) (%d+) (%d+) (%d+) ([01]) (%S+)$') }
  local pack = { text = text, id = found[#FIELDS + 1] or require('lib.corrupt')(wallet.packsKey, text) }
  for index, field in ipairs(FIELDS) do
    pack[field] = found[index] + 0
  end
  if pack.serial == wallet.head then
    pack.left, pack.spent = wallet.headLeft, pack.spent + pack.left - wallet.headLeft
  end
  pack.storedLeft, pack.storedKeptUntil = pack.left, pack.keptUntil
  return pack
end

function packs.format(pack)
  local parts = {}
  for index, field in ipairs(FIELDS) do
    parts[index] = format('%d', pack[field])
  end
  return table.concat(parts, ' ') .. ' ' .. pack.id
end

local function read(wallet, serial)
  local text = range(wallet, PACK + serial, PACK + serial)[1]
  return text and parse(wallet, text)
end

local function isForgotten(pack)
  return pack.keptUntil > 0 and pack.keptUntil <= call.now
end

function packs.find(wallet, serial)
  local pack = read(wallet, serial)
  return pack and not isForgotten(pack) and pack or nil
end

local function named(wallet, id)
  packs.unfold(wallet)
  local score = redis.call('ZMSCORE', wallet.packsKey, 'i' .. id)[1]
  return score and read(wallet, score - ID)
end

function packs.named(wallet, id)
  local pack = named(wallet, id)
  return pack and not isForgotten(pack) and pack or nil
end

-- As text, with a line for each.
function packs.all(wallet)
  packs.unfold(wallet)
  local texts, head = range(wallet, PACK, ID - 1), format('%d ', wallet.head)
  for index, text in ipairs(texts) do
    texts[index] = string.sub(text, 1, #head) == head and packs.format(parse(wallet, text)) or text
  end
  return table.concat(texts, '\n')
end

-- Fails unless the pack that burns next is there, and a period's draws are a sorted set.
function packs.check(wallet, drawsKey)
  packs.unfold(wallet)
  if not range(wallet, PACK + wallet.head, PACK + wallet.head)[1] and wallet.head > 0 then
    require('lib.corrupt')(wallet.packsKey)
  end
  if drawsKey then
    redis.call('ZMSCORE', drawsKey, '')
  end
end

-- When a pack that ends at `at` is forgotten.
function packs.keptUntil(op, at)
  return at + math.max(op.retain, LEAST_KEPT)
end

-- Stores a pack, and its place in each band. The wallet's total is for the caller to change.
function packs.store(wallet, pack)
  local key, serial, text = wallet.packsKey, format('%d', pack.serial), packs.format(pack)
  local place = format('q%016d%016d', pack.expiresAt > 0 and pack.expiresAt or MAX, pack.serial)
  if text ~= pack.text then
    write('ZREM', key, pack.text or text)
    write('ZADD', key, format('%d', PACK + pack.serial), text)
  end
  if pack.left > 0 and pack.storedLeft == 0 then
    write('ZREM', key, 'f' .. serial)
    write('ZADD', key, format('%d', QUEUE - pack.priority), place)
    if pack.expiresAt > 0 then
      write('ZADD', key, format('%d', EXPIRY + pack.expiresAt), 'e' .. serial)
    end
    wallet.live = wallet.live + 1
  elseif pack.left == 0 and pack.storedLeft > 0 then
    write('ZREM', key, place, 'e' .. serial)
    wallet.live = wallet.live - 1
  end
  if pack.keptUntil > 0 and pack.keptUntil ~= pack.storedKeptUntil then
    write('ZADD', key, format('%d', FORGET + pack.keptUntil), 'f' .. serial)
  end
  wallet.headLeft = pack.serial == wallet.head and pack.left or wallet.headLeft
end

-- Finds the pack that burns next and the next expiry again, once packs have been stored.
function packs.review(wallet)
  local place = range(wallet, QUEUE - BAND / 2, EXPIRY - 1, 'LIMIT', '0', '1')[1]
  local due = range(wallet, EXPIRY, FORGET - 1, 'WITHSCORES', 'LIMIT', '0', '1')[2]
  local head = place and string.sub(place, -16) + 0 or 0
  if head ~= wallet.head then
    if wallet.headLeft > 0 then
      packs.store(wallet, read(wallet, wallet.head))
    end
    wallet.head, wallet.headLeft = head, place and read(wallet, head).left or 0
  end
  wallet.dueAt = due and due - EXPIRY or 0
end

-- Takes what is left of the packs whose time has come. A read only leaves it out of the total, and notes the
-- `storedLeft`, from which this must be done in earnest before the wallet is saved.
function packs.expire(wallet, op, onlyReads)
  packs.unfold(wallet)
  wallet.left, wallet.storedLeft = wallet.storedLeft or wallet.left, onlyReads and wallet.left or nil
  for _, member in ipairs(range(wallet, EXPIRY, EXPIRY + call.now)) do
    local pack = read(wallet, string.sub(member, 2) + 0) or require('lib.corrupt')(wallet.packsKey)
    wallet.left = wallet.left - pack.left
    if not onlyReads then
      pack.left, pack.expired, pack.keptUntil = 0, pack.expired + pack.left, packs.keptUntil(op, pack.expiresAt)
      packs.store(wallet, pack)
    end
  end
  if not onlyReads then
    packs.review(wallet)
    packs.save(wallet)
  end
end

local function forget(wallet, pack)
  write('ZREM', wallet.packsKey, pack.text, 'i' .. pack.id, format('f%d', pack.serial))
end

-- Only a new pack makes the set grow, so it is what clears out those that are forgotten.
function packs.add(wallet, id, amount, priority, expiresAt)
  local namesake = named(wallet, id)
  if namesake then
    forget(wallet, namesake)
  end
  for _, member in ipairs(range(wallet, FORGET, FORGET + call.now, 'LIMIT', '0', MOST_FORGOTTEN)) do
    forget(wallet, read(wallet, string.sub(member, 2) + 0) or require('lib.corrupt')(wallet.packsKey))
  end
  wallet.serial, wallet.left = wallet.serial + 1, wallet.left + amount
  local pack =
    parse(wallet, format('%d %d 0 0 0 0 %d %d %d 0 0 %s', wallet.serial, amount, priority, call.now, expiresAt, id))
  pack.left = amount
  write('ZADD', wallet.packsKey, format('%d', ID + pack.serial), 'i' .. id)
  packs.store(wallet, pack)
  return pack
end

return packs
