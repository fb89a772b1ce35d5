-- Takes the receipt, before any count changes. That fails, and halts the call, if an earlier copy has it or the server
-- refuses writes.
return function(call)
  local answer = redis.pcall('SET', KEYS[1], call.serial, call.receiptIs, 'PX', call.receiptTtl)
  call.claimed = answer and not answer.err
  call.halt = not call.claimed and (answer or require('lib.saved')(redis.call('GET', KEYS[1])))
  return call.claimed
end
