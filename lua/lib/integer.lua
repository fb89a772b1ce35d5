-- Whole numbers that a double holds exactly. tonumber also takes "1e3" and "nan", and tostring keeps 14 digits.
local integer = { MAX = 9007199254740991 }

function integer.format(number)
  return string.format('%d', number)
end

-- Takes only the spelling that INCRBY takes, and returns nil for any other.
function integer.parse(text)
  local number = string.match(text, '^%-?%d+$') and tonumber(text)
  if number and math.abs(number) <= integer.MAX and integer.format(number) == text then
    return number
  end
end

return integer
