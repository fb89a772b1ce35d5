-- Whole numbers that a double holds exactly. tonumber also takes "1e3" and "nan", and tostring keeps 14 digits.
-- cjson keeps 14 digits too, so it is exact only below JSON_EXACT.
local integer = { MAX = 9007199254740991, JSON_EXACT = 1e14 }
local format, match = string.format, string.match

function integer.format(number)
  return format('%d', number)
end

-- Takes only the spelling that INCRBY takes, and returns nil for any other.
function integer.parse(text)
  local number = match(text, '^%-?%d+$') and tonumber(text)
  if number and math.abs(number) <= integer.MAX and integer.format(number) == text then
    return number
  end
end

return integer
