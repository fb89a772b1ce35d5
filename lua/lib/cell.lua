-- One stored value: a whole number, followed by ` name=number` fields only while it needs them.
local integer = require('lib.integer')

local FIELDS = { 'granted', 'held', 'heldUntil', 'part', 'refilledAt', 'blockedUntil', 'expiresAt' }

local cell = {}

function cell.corrupt(key, text)
  error({ status = 'corrupt', key = key, text = text and string.sub(text, 1, 60) })
end

function cell.get(key)
  local text = redis.pcall('GET', key)
  if type(text) ~= 'table' then
    return text
  end
  return string.find(text.err, 'WRONGTYPE', 1, true) and cell.corrupt(key) or error(text.err, 0)
end

local function format(self)
  local text = integer.format(self.value)
  for _, name in ipairs(FIELDS) do
    if self[name] then
      text = text .. ' ' .. name .. '=' .. integer.format(self[name])
    end
  end
  return text
end

local function parse(key, text)
  local self = { key = key, found = true, value = integer.parse(text) }
  if self.value or #text > 256 then
    return self.value and self
  end
  self.value = integer.parse(string.match(text, '^%S*'))
  for _, name in ipairs(FIELDS) do
    self[name] = integer.parse(string.match(text, ' ' .. name .. '=(%d+)') or '')
  end
  return self.value and format(self) == text and not self.held == not self.heldUntil and self
end

-- `expiresAt` repeats the key's TTL, so that it follows an injected clock too.
function cell.read(key, now, signed)
  local text = cell.get(key)
  local self = text and parse(key, text)
  if text and (not self or (self.value < 0 and not signed)) then
    cell.corrupt(key, text)
  end
  return self and (self.expiresAt or math.huge) > now and self or { key = key, value = 0 }
end

-- Without `ttl` the key keeps the one it has.
function cell.write(self, ttl)
  if ttl then
    redis.call('SET', self.key, format(self), 'PX', integer.format(ttl))
  else
    redis.call('SET', self.key, format(self), 'KEEPTTL')
  end
  self.found = true
end

return cell
