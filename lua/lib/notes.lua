-- What is remembered of one entry of a reservation where its hold cannot say it: a size other than the one in its id,
-- its label, and how it ended. Twin of memory/src/notes.ts.
--
-- JSON of `cost`, `lapsesAt`, and perhaps `kept`, `label` and `by` (settle, cancel or lapse). Format 1 also has `memo`,
-- `proposal` and `amendedBy`, which are only read.
local call = require('lib.call')
local integer = require('lib.integer')
local write = require('lib.write')

-- A reservation that is settled at the last moment is still remembered when that is repeated.
local MARGIN = 120000

local notes = {}

local function isProposal(it)
  return type(it) == 'table'
    and integer.fitsJson(it.id)
    and integer.fitsJson(it.lapsesAt)
    and integer.fitsJson(it.wasToLapseAt)
    and integer.fromJson(it.cost)
    and integer.fromJson(it.growth)
end

function notes.read(key)
  local text = redis.pcall('GET', key)
  if not text then
    return nil
  end
  local parsed, note = pcall(cjson.decode, text)
  local valid = parsed
    and type(note) == 'table'
    and type(note.lapsesAt) == 'number'
    and type(note.expiresAt) == 'number'
    and integer.fromJson(note.cost)
    and (not note.amendedBy or integer.fitsJson(note.amendedBy))
    and (not note.proposal or isProposal(note.proposal))
  if not valid then
    require('lib.corrupt')(key, text)
  end
  note.cost = integer.fromJson(note.cost)
  return note.expiresAt > call.now and note or nil
end

-- A note lasts as long as a trace if it says that this has ended, or what size it has.
function notes.write(key, op, note)
  local outlastsHold = note.isTraced or not note.by and note.cost ~= op.cost
  local lateFor = op.within or outlastsHold and require('lib.holds').LATE or 0
  local expiresAt = math.max(call.now, note.lapsesAt + lateFor) + MARGIN
  local text = cjson.encode({
    cost = integer.format(note.cost),
    lapsesAt = note.lapsesAt,
    expiresAt = expiresAt,
    kept = note.kept or nil,
    label = not note.by and call.job.label or nil,
    by = note.by,
  })
  write('SET', key, text, 'PX', integer.format(expiresAt - call.now + call.grace))
end

return notes
