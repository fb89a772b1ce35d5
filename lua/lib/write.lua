-- Every change goes through here, so a call that changes nothing leaves no receipt. A read may tidy up without one.
-- With no command, it only makes ready for a write that the caller makes itself.
local call = require('lib.call')

return function(...)
  if call.isTrial then
    return nil
  end
  if call.receiptTtl and not (call.claimed or require('lib.claim')(call)) then
    error(call)
  end
  call.wrote = true
  return ... and redis.call(...)
end
