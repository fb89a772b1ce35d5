-- Lock-outs. A block's value counts the strikes.
local call = require('lib.call')
local cells = require('lib.cell')
local MAX = require('lib.integer').MAX

local blocks = {}

local function clearAt(cell, at)
  if cell and not cell.missing then
    cell.clearsAt = at
    return true
  end
end

-- Whether the cost would fit if the decisions that are under way across slots came to nothing.
local function mayYetFit(cell)
  local lacking = cell.op.cost - cell.op.rule.room(cell, cell.op, call.now)
  for _, each in ipairs({ cell, cell.previous }) do
    local from = string.format('%d', require('lib.holds').BAND)
    local intents = each.held and redis.call('ZRANGEBYSCORE', each.holdsKey, from, '+inf', 'LIMIT', '0', '128') or {}
    for _, member in ipairs(intents) do
      lacking = lacking - require('lib.holds').amountOf(member)
    end
  end
  return lacking <= 0
end

-- The strikes are remembered for a quiet spell after the block.
function blocks.expiry(block, op)
  local window = op.stop <= MAX and op.stop - op.start or op.length
  return block.blockedUntil + math.max(op.blockFor[#op.blockFor], window)
end

-- Starts the next lock-out, if this refusal earns one.
function blocks.strike(cell)
  local op, block = cell.op, cell.block
  if cell.verdict ~= 'short' or op.cost > op.rule.capacity(cell, op) or mayYetFit(cell) then
    return
  end
  block.value = math.min(block.value + 1, #op.blockFor)
  block.blockedUntil = call.now + op.blockFor[block.value]
  block.expiresAt = math.max(blocks.expiry(block, op), block.expiresAt or 0)
  cells.write(block, block.expiresAt - call.now + call.grace)
  if op.resets and clearAt(cell, block.blockedUntil) then
    cells.save(cell)
  end
  if op.resets and clearAt(cell.previous, block.blockedUntil) then
    cells.write(cell.previous)
  end
end

return blocks
