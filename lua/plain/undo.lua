-- Takes back what was added to a count, for a job that goes to its verb after all.
return function(key, amount, value)
  if amount > 0 and amount == value then
    redis.call('UNLINK', KEYS[key])
  elseif amount > 0 then
    redis.call('INCRBY', KEYS[key], string.format('%d', -amount))
  end
end
