-- Whether any of `count` operations of so many keys, from `key` on, may have a lock-out or strikes.
return function(key, keys, count)
  if count == 1 then
    return redis.pcall('GET', KEYS[key + keys - 1])
  end
  local blocks = {}
  for index = 1, count do
    blocks[index] = KEYS[key + index * keys - 1]
  end
  return redis.pcall('EXISTS', unpack(blocks)) ~= 0
end
