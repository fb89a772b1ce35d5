-- All that is stored for one operation: its cell, with the previous window's, their holds and its block hung on it.
local call = require('lib.call')
local cells = require('lib.cell')
local preserve = require('lib.preserve')

local keys, read, floor = KEYS, cells.read, math.floor

local account = {}

-- Reads every operation of a job, from its keys in the order that the client declared them, before anything is charged.
function account.open(job, onlyReads)
  if call.opened then
    return call.opened
  end
  local ops, key, now, opened = job.ops, job.key, call.now, {}
  for index = 1, job.size do
    local op = ops[index]
    local rule, cell = op.rule, read(keys[key], op)
    local step = op.holds and 2 or 1
    if op.holds then
      cell.holdsKey = keys[key + 1]
    end
    key = key + step
    if rule.readsPrevious then
      cell.previous = read(keys[key], op)
      if op.holds then
        cell.previous.holdsKey = keys[key + 1]
      end
      key = key + step
    elseif rule.hasEntries then
      cell.entriesKey, key = keys[key], key + 1
    end
    if op.blockFor then
      cell.block, key = read(keys[key]), key + 1
    end
    local paceKey = op.paced and keys[key]
    key = paceKey and key + 1 or key
    if op.listed then
      cell.periodsKey, key = keys[key], key + 1
      if cell.missing and not onlyReads then
        require('lib.periods').check(cell)
      end
    end
    if rule.hasSplit then
      key = require('lib.split').open(cell, key, onlyReads)
    end
    if op.journal or op.marks then
      key = require('lib.books').open(cell, key, onlyReads)
    end
    if op.note then
      cell.noteKey, key = keys[key], key + 1
    end
    if op.ttl and not cell.missing then
      local left = redis.call('PTTL', cell.key)
      cell.ttlEndsAt = left >= 0 and now + left + 1 or nil
    end
    preserve(cell)
    if rule.refresh and rule.refresh(cell, op, now) then
      cells.save(cell)
      error({ require('status').AGAIN })
    end
    if cell.held or cell.previous and cell.previous.held then
      require('lib.lapses').sweep(cell, onlyReads)
    end
    if not (cell.held or onlyReads) and (op.hold or job.phase) then
      require('lib.lapses').clear(cell)
    end
    if cell.held and op.cost < 0 then
      cell.incoming = require('lib.incoming').total(cell)
    end
    -- It is opened after the sweep, since a lapse is no correction of what this operation started.
    if paceKey then
      require('lib.pace').open(cell, paceKey)
    end
    opened[index] = cell
  end
  return opened
end

-- The one place that rules on a cost. Returns how many of `copies` fit in every cell that is not a shadow's.
function account.judge(opened, copies)
  local now = call.now
  for index = 1, #opened do
    local cell = opened[index]
    local op = cell.op
    local cost, room = op.cost < 0 and -op.cost or op.cost, op.rule.room(cell, op, now)
    if cell.pace then
      room = math.min(room, require('lib.pace').judge(cell))
    end
    local times = cost == 0 and copies or room < cost and 0 or room >= cost * copies and copies or floor(room / cost)
    if (cost > 0 and room < cost) or (op.mustExist and cell.missing) or op.closed then
      times, cell.verdict = 0, 'short'
    end
    if cell.block and (cell.block.blockedUntil or 0) > now then
      times, cell.verdict = 0, 'blocked'
    end
    -- A wait may outlast the grant, so what is wanted is counted without it.
    local wanted = cost - room + (cell.granted or 0)
    if wanted > 0 and cost > 0 and op.rule.foresee then
      op.rule.foresee(cell, op, wanted)
    end
    if wanted > 0 and cost > 0 and (cell.held or cell.previous and cell.previous.held) then
      require('lib.lapses').list(cell, wanted)
    end
    if times < copies and not op.shadow then
      copies = times
    end
  end
  return copies
end

return account
