-- How many keys an operation has, and whether the last is a lock-out's.
return function(rule, flags)
  if rule == 'kept' or rule == 'credit' then
    return select(5, require('plain.kept')(flags)), false
  end
  local locksOut = string.find(flags, 'L', 1, true)
  local values = (rule == 'sliding' or rule == 'sliding-few' or string.find(flags, 'H', 1, true)) and 2 or 1
  return locksOut and values + 1 or values, locksOut
end
