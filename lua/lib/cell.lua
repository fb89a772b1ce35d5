-- One stored value: a whole number, followed by fields only while it needs them. Twin of memory/src/account.ts.
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local write = require('lib.write')

local try, find, format, type = redis.pcall, string.find, string.format, type
local FOREVER = -1
local fields, lastTtl, lastTtlText

local cells = {}

-- `op` is the operation that it is read for. A block has none.
function cells.read(key, op)
  local text = try('GET', key)
  -- The field that is nil makes room, since a table that grows is copied each time.
  local cell = { key = key, op = op, value = 0, missing = not text, held = nil }
  if not text then
    return cell
  elseif type(text) == 'string' and find(text, '^[1-9]%d*$') and #text < 16 then
    cell.value = text + 0
    return cell
  end
  fields = fields or require('lib.fields')
  if type(text) ~= 'string' or not fields.parse(text, cell) or (cell.value < 0 and not (op and op.rule.signed)) then
    require('lib.corrupt')(key, text)
  elseif cell.part and op and op.rule.isWhole then
    -- The value is in shards, which the client tells from the text.
    require('lib.corrupt')(key, text)
  end
  -- `expiresAt` repeats the key's TTL, so that it follows an injected clock too.
  if (cell.expiresAt or MAX) <= call.now then
    return { key = key, op = op, value = 0, missing = true }
  elseif (cell.clearsAt or MAX) <= call.now then
    return { key = key, op = op, value = 0, granted = cell.granted }
  end
  return cell
end

-- Without `ttl` the key keeps the one it has. With FOREVER it has none.
function cells.write(cell, ttl)
  local text
  if cell.expiresAt or cell.startedAt or cell.refilledAt or cell.held or cell.granted or cell.clearsAt or cell.part then
    fields = fields or require('lib.fields')
    text = fields.format(cell)
  else
    text = format('%d', cell.value)
  end
  if ttl and ttl ~= lastTtl then
    lastTtl, lastTtlText = ttl, format('%d', ttl)
  end
  if ttl == FOREVER then
    write('SET', cell.key, text)
  elseif ttl then
    write('SET', cell.key, text, 'PX', lastTtlText)
  else
    write('SET', cell.key, text, 'KEEPTTL')
  end
  cell.missing = false
end

-- Writes the cell with the expiry that its rule and its holds give it, unless it has a later one, or removes it if it
-- no longer matters.
-- `as` is what the journal calls the change, if not by the job's verb.
function cells.save(cell, as, movedNothing)
  local op, now = cell.op, call.now
  local rule = op.rule
  if cell.pace then
    require('lib.pace').save(cell)
  end
  if cell.hasIntents and as ~= 'lapse' and not movedNothing then
    require('lib.holds').endFresh(cell)
  end
  local own = rule.expiry(cell, op, now)
  if own and op.retain then
    own = own + op.retain
  end
  local paid = rule.hasSplit and require('lib.split').follow(cell, own, as)
  if op.journal or op.marks then
    require('lib.books').record(cell, own, as, paid)
  end
  if not own then
    local ttl = cell.missing and op.ttl
    cell.ttlEndsAt = ttl and now + ttl or cell.ttlEndsAt
    -- A follow-up knows nothing of `ttl`, so only a change of its own shows that the counter no longer has one.
    return cells.write(cell, ttl or not (op.ttl or op.chargedAt or as) and FOREVER)
  end
  if rule.storesExpiry and own > now and (cell.expiresAt or 0) > own then
    own = cell.expiresAt
  end
  local expiry = (cell.heldUntil or 0) > own and cell.heldUntil or own
  local ttl = expiry - now + call.grace
  if rule.sharesKey and not cell.missing then
    return cells.write(cell, expiry > own and redis.call('PTTL', cell.key) < ttl and ttl)
  end
  if rule.storesExpiry then
    cell.expiresAt = expiry
  end
  if rule.write then
    rule.write(cell, ttl)
  end
  if expiry > now then
    if op.listed then
      require('lib.periods').add(cell, ttl)
    end
    cells.write(cell, ttl)
  elseif not cell.missing then
    write('UNLINK', cell.key)
    cell.missing = true
  end
end

-- Charges `cost`, or gives it back when negative, and returns how much it moved. A follow-up gives `chargedAt`.
-- What an intent has `prepaid` is in the value already.
function cells.move(cell, cost, chargedAt)
  local op = cell.op
  local rule = op.rule
  if (cell.prepaid or 0) > 0 and cost > 0 then
    local paid = math.min(cost, cell.prepaid)
    cell.prepaid = cell.prepaid - paid
    return paid + (cost > paid and cells.move(cell, cost - paid, chargedAt) or 0)
  end
  local moved = rule.move(cell, op, rule.book and rule.book(cell, op, cost, chargedAt, call.now) or cost)
  if cell.pace then
    require('lib.pace').book(cell, cost)
  end
  if rule.charged and cost > 0 and not chargedAt then
    rule.charged(cell, op, call.now)
  end
  return moved
end

-- Moves and saves. A move of nothing makes no key, which would start a counter's ttl and defeat `ifAbsent`.
function cells.apply(cell, cost, chargedAt)
  local moved = cells.move(cell, cost, chargedAt)
  if moved ~= 0 or not cell.missing or cell.held then
    cells.save(cell, nil, moved == 0)
  end
  return moved
end

return cells
