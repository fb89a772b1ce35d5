-- The value of a key that is missing, or holds a whole number of up to 15 characters and nothing else.
return function(text)
  if not text or text == '0' then
    return 0
  end
  return not text.err and #text < 16 and string.find(text, '^%-?[1-9]%d*$') and text + 0
end
