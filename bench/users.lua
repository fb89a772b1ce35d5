-- A script for wrk: requests from 10,000 users in turn.
local requests, sent = {}, 0

function init()
  for user = 1, 10000 do
    requests[user] = wrk.format('GET', '/', { ['x-user'] = 'user' .. user })
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format('{"answered":%d,"microseconds":%d,"failed":%d}', summary.requests, summary.duration, failed))
end
