-- What each verb does to the accounts of a job. Each returns how many of the job's equal copies went through.
local account = require('lib.account')
local holds = require('lib.holds')
local once = require('lib.once')
local MAX = require('lib.integer').MAX

local verbs = {}

-- A move of nothing makes no key, which would start a counter's ttl and defeat `ifAbsent`.
local function move(self, cost)
  local moved = self.rule.move(self.cell, self.op, cost)
  if moved ~= 0 or self.cell.found or self.cell.held then
    account.save(self)
  end
  return moved
end

local function holdOf(self, job)
  return self.cell.held and holds.find(self.cell.holdsKey, job.ticket, self.op.cost, self.clock.now)
end

function verbs.peek(_, accounts, _, copies)
  local passed = copies
  for _, self in ipairs(accounts) do
    if account.judge(self) == 0 and not self.op.shadow then
      passed = 0
    end
  end
  return passed
end

local function take(job, accounts, record, copies)
  for _, self in ipairs(accounts) do
    local op = self.op
    if not self.verdict and op.hold then
      holds.add(self.cell, job.ticket, op.cost, self.clock.now + op.hold, self.clock)
    end
    if not self.verdict and (op.hold or op.cost ~= 0) then
      self.applied = move(self, op.cost * copies)
    end
  end
  if record then
    once.remember(record, accounts[1])
  end
  return copies
end

function verbs.charge(job, accounts, record, copies)
  local passed = job.decided and 0 or copies
  for _, self in ipairs(accounts) do
    local times = account.judge(self)
    passed = self.op.shadow and passed or math.min(passed, times)
    account.strike(self)
  end
  if passed > 0 then
    take(job, accounts, record, passed)
  end
  if passed > 0 and passed < copies then
    verbs.peek(job, accounts, record, copies)
  end
  return passed
end

function verbs.clamp(job, accounts, record)
  return account.isMissing(accounts[1]) and 0 or take(job, accounts, record, 1)
end

function verbs.refund(job, accounts, record)
  for _, self in ipairs(accounts) do
    local hold = self.op.hold and holdOf(self, job)
    if hold then
      holds.remove(self.cell, hold)
    end
    if hold or (self.cell.found and not self.op.hold) then
      self.applied = move(self, -self.op.cost)
    end
  end
  once.forget(record)
  return 1
end

local function close(job, accounts, record)
  for index, self in ipairs(accounts) do
    local op = self.op
    local hold = holdOf(self, job)
    if not hold and index == 1 and not job.decided then
      return 0
    end
    local actual = (job.verb == 'cancel' or op.kind == 'concurrency') and 0 or job.actual or op.cost
    if hold then
      local finish = job.verb == 'keep' and holds.keep or holds.remove
      finish(self.cell, hold)
      move(self, actual - op.cost)
    elseif job.decided and job.verb == 'settle' and not account.isMissing(self) then
      -- This hold lapsed just after another slot found the reservation open.
      move(self, actual)
    end
  end
  local update = job.verb == 'cancel' and once.forget or once.extend
  update(record)
  return 1
end

verbs.settle, verbs.cancel, verbs.keep = close, close, close

function verbs.grant(_, accounts)
  for _, self in ipairs(accounts) do
    local granted = math.min((self.cell.granted or 0) + self.op.cost, MAX)
    self.cell.granted = granted > 0 and granted or nil
    account.save(self)
  end
  return 1
end

function verbs.set(_, accounts)
  for _, self in ipairs(accounts) do
    self.cell.value = self.op.cost
    account.save(self)
  end
  return 1
end

function verbs.create(job, accounts)
  for _, self in ipairs(accounts) do
    if self.cell.found then
      return 0
    end
  end
  return verbs.set(job, accounts)
end

return verbs
