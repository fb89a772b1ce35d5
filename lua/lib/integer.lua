-- Whole numbers that a double holds exactly. tonumber also takes "1e3" and "nan", and tostring keeps 14 digits.
local integer = { MAX = 9007199254740991 }

function integer.format(number)
  return string.format('%d', number)
end

-- Takes only the spelling that INCRBY takes, and returns nil for any other.
function integer.parse(text)
  local number = (text == '0' or string.find(text, '^%-?[1-9]%d*$')) and tonumber(text)
  return number and number <= integer.MAX and number >= -integer.MAX and number or nil
end

-- Whether it is one that cjson writes exactly. Amounts can be larger, so they go into JSON as text.
function integer.fitsJson(number)
  return type(number) == 'number' and math.abs(number) < 1e14 and number % 1 == 0
end

function integer.fromJson(text)
  return type(text) == 'string' and integer.parse(text)
end

return integer
