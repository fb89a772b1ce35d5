-- What is remembered of one entry of a reservation, or of a step across slots, where its hold cannot say it: a size
-- other than the one in its id, its label, and how it ended. Twin of memory/src/notes.ts.
--
-- JSON of `cost`, `lapsesAt`, and perhaps `kept`, `label`, `by` (settle, cancel or lapse), a leader's `memo`,
-- a follower's `uncollected` and `proposal`, and the id of the amendment that it was last `amendedBy` across slots.
local call = require('lib.call')
local integer = require('lib.integer')
local write = require('lib.write')

-- A step is repeated for up to two minutes. A follower must remember it for longer than its leader may ask for it.
local MARGIN, FOLLOWER_MARGIN = 120000, 150000

local notes = {}

local function isProposal(it)
  return type(it) == 'table'
    and integer.fitsJson(it.id)
    and integer.fitsJson(it.lapsesAt)
    and integer.fitsJson(it.wasToLapseAt)
    and integer.fromJson(it.cost)
    and integer.fromJson(it.growth)
end

local function withAmounts(proposal, convert)
  return proposal
    and {
      id = proposal.id,
      cost = convert(proposal.cost),
      growth = convert(proposal.growth),
      lapsesAt = proposal.lapsesAt,
      wasToLapseAt = proposal.wasToLapseAt,
    }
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
  note.cost, note.proposal = integer.fromJson(note.cost), withAmounts(note.proposal, integer.fromJson)
  return note.expiresAt > call.now and note or nil
end

function notes.write(key, op, note)
  local job = call.job
  local lastsUntil = math.max(call.now, note.lapsesAt + (op.within or 0))
  local expiresAt = lastsUntil + (job.role == 'follower' and FOLLOWER_MARGIN or MARGIN)
  local text = cjson.encode({
    cost = integer.format(note.cost),
    lapsesAt = note.lapsesAt,
    expiresAt = expiresAt,
    kept = note.kept or nil,
    label = not note.by and job.label or nil,
    by = note.by,
    memo = note.by and job.role == 'leader' and job.memo or nil,
    uncollected = note.uncollected,
    amendedBy = note.amendedBy,
    proposal = withAmounts(note.proposal, integer.format),
  })
  write('SET', key, text, 'PX', integer.format(expiresAt - call.now + call.grace))
end

return notes
