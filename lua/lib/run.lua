-- Applies the run of jobs at ARGV[at] by their verb. Returns the size of the reply, and the next run's first key and
-- argument.
local apply = require('lib.job')

return function(call, at, key, reply, size)
  for _ = 1, ARGV[at + 1] + 0 do
    size = size + 1
    reply[size], key = apply(at, key)
    if call.halt then
      break
    end
  end
  return size, key, at + 4
end
