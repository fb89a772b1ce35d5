-- The idempotency record of one job: what was charged under an idempotency key, as JSON.
local cells = require('lib.cell')
local integer = require('lib.integer')

local once = {}

local function isWhole(number)
  return type(number) == 'number' and math.abs(number) < integer.JSON_EXACT and number % 1 == 0
end

local function isAmount(text)
  return type(text) == 'string' and integer.parse(text)
end

local function isText(text)
  return type(text) == 'string'
end

local FIELDS = {
  ticket = isText,
  fingerprint = isText,
  memo = isText,
  value = isAmount,
  applied = isAmount,
  chargedAt = isWhole,
  expiresAt = isWhole,
}

-- A record goes into the reply, so only checked fields are kept: one that JSON cannot write would fail the batch.
local function parse(text)
  local parsed, stored = pcall(cjson.decode, text)
  local memory = {}
  for name, isValid in pairs(FIELDS) do
    if not (parsed and type(stored) == 'table' and isValid(stored[name])) then
      return nil
    end
    memory[name] = stored[name]
  end
  return memory
end

function once.open(key, job, clock)
  local text = cells.get(key)
  local memory = text and (parse(text) or cells.corrupt(key, text))
  return { key = key, job = job, clock = clock, memory = memory and memory.expiresAt > clock.now and memory }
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
