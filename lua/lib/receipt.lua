local call = require('lib.call')

local receipt = {}

-- Takes the receipt, before any count changes. That fails if an earlier copy has it, or the server refuses writes.
function receipt.claim()
  if not call.claimed then
    local answer = redis.pcall('SET', KEYS[1], call.serial, call.receiptIs, 'PX', call.receiptTtl)
    call.claimed = answer and not answer.err
    call.halt = not call.claimed and (answer or redis.call('GET', KEYS[1]))
  end
end

return receipt
