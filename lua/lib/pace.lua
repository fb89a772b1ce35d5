-- What `run` has started in the last window-length of time, which holds it to the limit across a window's edge.
-- It is stored as "<time>:<amount> ..." oldest first. Twin of memory/src/pace.ts.
local call = require('lib.call')
local MAX = require('lib.integer').MAX
local usage = require('lib.usage')
local write = require('lib.write')

-- Past this many units, the starts in each such part of a window share an entry, under the time of the last.
local PARTS = 100

local pace = {}

local function total(cell)
  local sum = 0
  for _, amount in ipairs(cell.pace.amounts) do
    sum = sum + amount
  end
  cell.paced = math.min(sum, MAX)
end

function pace.open(cell, key)
  local text, times, amounts, read = redis.pcall('GET', key) or '', {}, {}, 1
  for from, at, amount, after in string.gmatch(type(text) == 'string' and text or '', '()(%d+):(%d+) ()') do
    read = from == read and after or 0
    if at + cell.op.length > call.now then
      times[#times + 1], amounts[#amounts + 1] = at + 0, math.min(amount + 0, MAX)
    end
  end
  if type(text) ~= 'string' or read ~= #text + 1 then
    require('lib.corrupt')(key, text)
  end
  cell.pace = { key = key, times = times, amounts = amounts, chargedAt = cell.op.chargedAt }
  total(cell)
end

-- How much fits. If the cost does not, it notes when enough will have aged.
function pace.judge(cell)
  local op = cell.op
  local room = usage.allowance(cell, op) - cell.paced
  local wanted = op.cost - room
  for index, amount in ipairs(wanted > 0 and cell.pace.amounts or {}) do
    wanted = wanted - amount
    if wanted <= 0 then
      cell.fitsAt = cell.pace.times[index] + op.length
      break
    end
  end
  return room
end

-- Notes a start, or corrects the one that the operation follows up. What comes back from any other is left to age.
function pace.book(cell, cost)
  local chargedAt = cell.pace.chargedAt
  local times, amounts, length = cell.pace.times, cell.pace.amounts, cell.op.length
  local at, index, part = chargedAt or call.now, #times + 1, math.ceil(length / PARTS)
  if at + length <= call.now or cost < 0 and not chargedAt then
    return
  end
  while index > 1 and times[index - 1] >= at do
    index = index - 1
  end
  if not times[index] then
    local joins = cell.paced >= PARTS and math.floor(times[index - 1] / part) == math.floor(at / part)
    index = joins and index - 1 or index
    times[index] = at
  end
  amounts[index] = math.max(0, math.min((amounts[index] or 0) + cost, MAX))
  if cost < 0 and amounts[index] == 0 then
    table.remove(times, index)
    table.remove(amounts, index)
  end
  cell.pace.changed = true
  total(cell)
end

function pace.save(cell)
  local times, amounts, parts = cell.pace.times, cell.pace.amounts, {}
  if cell.pace.changed and not times[1] then
    write('UNLINK', cell.pace.key)
  elseif cell.pace.changed then
    for index = 1, #times do
      parts[index] = string.format('%d:%d ', times[index], amounts[index])
    end
    local ttl = times[#times] + cell.op.length - call.now + call.grace
    write('SET', cell.pace.key, table.concat(parts), 'PX', string.format('%d', ttl))
  end
end

return pace
