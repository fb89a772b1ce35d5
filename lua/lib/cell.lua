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
  for index = 1, #FIELDS do
    local name = FIELDS[index]
    text = self[name] and string.format('%s %s=%d', text, name, self[name]) or text
  end
  return text
end

-- Whatever is read loosely here is refused unless writing it again gives the same text.
local function parse(key, text)
  local value = integer.parse(text)
  if value or #text > 256 then
    return value and { key = key, found = true, value = value }
  end
  local fields = { value = integer.parse(string.match(text, '^%S*')) }
  for name, digits in string.gmatch(text, ' (%a+)=(%d+)') do
    fields[name] = tonumber(digits) <= integer.MAX and tonumber(digits) or nil
  end
  if fields.value and format(fields) == text and not fields.held == not fields.heldUntil then
    fields.key, fields.found = key, true
    return fields
  end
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
