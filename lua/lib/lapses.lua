-- What time does to holds: it gives back those that have lapsed, and says when the next ones will.
local call = require('lib.call')
local cells = require('lib.cell')
local holds = require('lib.holds')
local write = require('lib.write')

local MAX_LISTED, PAGE = 32, 4
local format = string.format

local lapses = {}

-- The first holds up to the score `last`, their scores, and whether there may be more.
local function firstUpTo(cell, last)
  -- However much another key has taken, each gets a few, so that a backlog holds up no one else.
  local most = call.budget > PAGE and call.budget or PAGE
  local page = redis.call('ZRANGEBYSCORE', cell.holdsKey, '0', last, 'WITHSCORES', 'LIMIT', '0', format('%d', most))
  local members, times = {}, {}
  for index = 1, #page, 2 do
    if not (cell.hasIntents and require('lib.intents').pins(cell, page[index])) then
      members[#members + 1], times[#times + 1] = page[index], page[index + 1] + 0
    end
  end
  call.budget = call.budget - #members
  return members, times, #page == 2 * most
end

-- A server that evicts keys with a TTL takes a counter's holds and leaves its value. No one can tell any more which of
-- them were paid for, so none comes back, and a marker lets those who settle them know.
local function noticeLoss(cell)
  if cell.held > 0 and redis.call('EXISTS', cell.holdsKey) == 0 then
    cell.held = 0
    holds.add(cell, 'lost', 0, cell.heldUntil)
    return true
  end
end

-- Returns whether the cell changed, and whether more lapsed holds remain.
local function giveBack(cell, writes)
  local op, now = cell.op, call.now
  local books = op.rule.book
  if call.job.hasSlots then
    require('lib.intents').review(cell)
  end
  if cell.heldUntil + (books and op.length or 0) <= now and not cell.hasIntents then
    op.rule.move(cell, op, books and 0 or -cell.held)
    cell.held, cell.heldUntil = nil, nil
    return true, false
  elseif not cell.holdsKey then
    error({ require('status').HOLDS })
  end
  local lapsed, times, more = firstUpTo(cell, format('%d', now))
  if not lapsed[1] then
    return writes and op.rule.signed and noticeLoss(cell), false
  end
  local total, added = 0, 0
  for _, member in ipairs(lapsed) do
    local amount = holds.amountOf(member)
    total, added = total + amount, added + holds.additionOf(member)
    if books then
      cells.move(cell, -amount, holds.chargeTimeOf(member))
    end
  end
  op.rule.move(cell, op, books and 0 or -total)
  if writes or more then
    require('lib.traces').leave(cell, lapsed, times)
    if added > 0 then
      require('lib.incoming').change(cell, -added)
    end
    holds.reduce(cell, total)
  else
    cell.held = math.max(0, cell.held - total)
  end
  return true, more
end

local function sweep(cell, writes, isCurrent)
  if cell and cell.held then
    local save = isCurrent and cells.save or cells.write
    local changed, more = giveBack(cell, writes)
    if changed and (writes or more) then
      save(cell, isCurrent and 'lapse' or nil)
    end
    if more then
      error({ require('status').AGAIN })
    end
  end
end

-- A read leaves the lapsed holds where they are, unless they are too many or booking their return writes.
function lapses.sweep(cell, onlyReads)
  sweep(cell, not onlyReads or cell.op.rule.hasEntries, true)
  sweep(cell.previous, not onlyReads, false)
end

-- Makes way for the first hold of a cell that counts none. Any that are in its set have been given back already.
function lapses.clear(cell)
  local members, times, more = firstUpTo(cell, '+inf')
  if members[1] and cell.op.rule.isSlot then
    write('UNLINK', cell.holdsKey)
  elseif members[1] then
    require('lib.traces').leave(cell, members, times)
    if more then
      error({ require('status').AGAIN })
    end
  end
end

-- Appends { time, amount, previous } for the next holds to lapse until they cover `wanted`, then all others as one.
-- An intent counts as lapsing when it is due.
local function append(list, cell, wanted, previous)
  local rest, from, books = cell.held or 0, format('(%d', call.now), cell.op.rule.book
  for offset = 0, MAX_LISTED - 1, PAGE do
    if rest <= 0 or wanted <= 0 then
      return
    end
    local page = redis.call('ZRANGEBYSCORE', cell.holdsKey, from, '+inf', 'WITHSCORES', 'LIMIT', offset, PAGE)
    call.budget = call.budget - 1
    for index = 1, #page, 2 do
      local amount, at = holds.amountOf(page[index]), page[index + 1] % holds.BAND
      rest = rest - amount
      if not books or holds.chargeTimeOf(page[index]) >= (cell.startedAt or math.huge) then
        wanted, list[#list + 1] = wanted - amount, { format('%d', at), format('%d', amount), previous }
      end
    end
  end
  if not books then
    list[#list + 1] = { format('%d', cell.heldUntil), format('%d', math.max(0, rest)), previous }
  end
end

-- Notes on the cell the holds whose lapse could make room for `wanted` more.
function lapses.list(cell, wanted)
  local list = {}
  append(list, cell, wanted, false)
  if cell.previous then
    append(list, cell.previous, math.huge, true)
  end
  cell.lapses = list[1] and list
end

return lapses
