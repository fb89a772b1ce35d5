-- Writes what a plain rule has worked out. Without `ttl` the key lasts for good.
return function(key, text, ttl)
  if ttl == 'KEEPTTL' then
    redis.call('SET', KEYS[key], text, ttl)
  elseif ttl then
    redis.call('SET', KEYS[key], text, 'PX', string.format('%d', ttl))
  else
    redis.call('SET', KEYS[key], text)
  end
end
