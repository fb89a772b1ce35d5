-- The idempotency record of one job: what was charged under an idempotency key, as JSON.
local cells = require('lib.cell')
local integer = require('lib.integer')

local once = {}

function once.open(key, job, clock)
  local text = cells.get(key)
  local parsed, memory = pcall(cjson.decode, text or '{"expiresAt":0}')
  if not parsed or type(memory) ~= 'table' or type(memory.expiresAt) ~= 'number' then
    cells.corrupt(key, text)
  end
  return { key = key, job = job, clock = clock, memory = memory.expiresAt > clock.now and memory }
end

local function write(self, memory)
  memory.expiresAt = self.clock.now + self.job.once.ttl
  redis.call('SET', self.key, cjson.encode(memory), 'PX', integer.format(self.clock.ttl(memory.expiresAt)))
end

function once.remember(self, first)
  write(self, {
    ticket = self.job.ticket,
    fingerprint = self.job.once.fingerprint,
    memo = self.job.memo or '',
    chargedAt = self.clock.now,
    value = integer.format(first and first.cell.value or 0),
    applied = integer.format(first and first.applied or 0),
  })
end

local function isOwn(self)
  return self and self.memory and self.memory.ticket == self.job.ticket
end

-- A reservation is remembered only while it is open, until it is settled or kept.
function once.extend(self)
  if isOwn(self) then
    write(self, self.memory)
  end
end

function once.forget(self)
  if isOwn(self) then
    redis.call('UNLINK', self.key)
  end
end

return once
