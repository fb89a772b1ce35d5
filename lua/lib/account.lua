-- All that is stored for one operation, read for one job: its cell, the previous window's, their holds and its block.
local cells = require('lib.cell')
local holds = require('lib.holds')
local integer = require('lib.integer')

local account = {}

function account.save(self)
  local cell, clock = self.cell, self.clock
  local expiry = self.rule.expiry(cell, self.op, clock.now)
  if not expiry then
    local ttl = not cell.found and self.op.ttl or nil
    self.expiresAt = ttl and clock.now + ttl or self.expiresAt
    return cells.write(cell, ttl)
  end
  expiry = math.max(expiry, cell.heldUntil or 0)
  cell.expiresAt = self.rule.storesExpiry and expiry or nil
  if expiry > clock.now then
    cells.write(cell, clock.ttl(expiry))
  elseif cell.found then
    redis.call('UNLINK', cell.key)
    cell.found = false
  end
end

local function sweep(self, cell, writes)
  local amount, more = holds.sweep(cell, self.clock.now, writes)
  if not amount then
    return
  end
  self.rule.move(cell, self.op, -amount)
  if (writes or more) and cell == self.cell then
    account.save(self)
  elseif writes or more then
    cells.write(cell)
  end
  if more then
    error({ status = 'again' })
  end
end

-- Takes the operation's keys from `nextKey`, in the order that the client declared them.
function account.open(op, clock, nextKey, writes)
  local rule, now = require('rules.' .. op.kind), clock.now
  local cell = cells.read(nextKey(), now, rule.signed)
  cell.holdsKey = op.holds and nextKey()
  local self = { op = op, rule = rule, clock = clock, cell = cell }
  if rule.readsPrevious then
    cell.previous = cells.read(nextKey(), now)
    cell.previous.holdsKey = op.holds and nextKey()
  end
  self.block = op.blockFor and cells.read(nextKey(), now)
  if op.ttl and cell.found then
    local left = redis.call('PTTL', cell.key)
    self.expiresAt = left >= 0 and now + left + 1 or nil
  end
  if rule.refill then
    rule.refill(cell, op, now)
  end
  if cell.held then
    sweep(self, cell, writes)
  end
  if cell.previous and cell.previous.held then
    sweep(self, cell.previous, writes)
  end
  return self
end

function account.isMissing(self)
  return self.op.mustExist and not self.cell.found
end

-- Rules on the cost, notes the holds whose lapse could make room for it, and returns how many times it fits.
function account.judge(self)
  local cell, cost, now = self.cell, math.abs(self.op.cost), self.clock.now
  local room = self.rule.room(cell, self.op, now)
  local times = account.isMissing(self) and 0 or cost == 0 and math.huge or math.floor(math.max(0, room) / cost)
  -- A wait may outlast the grant, so what is wanted is counted without it.
  local wanted = cost - room + (cell.granted or 0)
  if cost > 0 and wanted > 0 and (cell.held or cell.previous and cell.previous.held) then
    self.lapses = {}
    holds.list(cell, now, wanted, false, self.lapses)
    holds.list(cell.previous or {}, now, math.huge, true, self.lapses)
  end
  if self.block and (self.block.blockedUntil or 0) > now then
    self.verdict = 'blocked'
    return 0
  end
  self.verdict = times == 0 and 'short' or nil
  return times
end

-- Starts the next lock-out, if this refusal earns one. A block's value counts the strikes.
function account.strike(self)
  local op, block = self.op, self.block
  if not block or self.verdict ~= 'short' or op.cost > self.rule.capacity(self.cell, op) then
    return
  end
  local window = op.stop <= integer.MAX and op.stop - op.start or op.length or 0
  block.value = math.min(block.value + 1, #op.blockFor)
  block.blockedUntil = self.clock.now + op.blockFor[block.value]
  block.expiresAt = block.blockedUntil + math.max(op.blockFor[#op.blockFor], window)
  cells.write(block, self.clock.ttl(block.expiresAt))
end

-- cjson keeps 14 digits, so longer numbers travel as text.
local function exact(number)
  return number and math.abs(number) >= integer.JSON_EXACT and integer.format(number) or number
end

function account.report(self)
  local cell = self.cell
  return {
    value = exact(cell.found and cell.value or nil),
    granted = exact(cell.granted),
    previous = exact(cell.previous and cell.previous.value),
    part = cell.part,
    refilledAt = cell.refilledAt,
    expiresAt = self.expiresAt or cell.expiresAt,
    blockedUntil = self.block and self.block.blockedUntil,
    verdict = self.verdict,
    applied = exact(self.applied),
    lapses = self.lapses and self.lapses[1] and self.lapses,
  }
end

return account
