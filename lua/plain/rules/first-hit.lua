-- A window that starts with its first charge. Numbers: the count, and when it started, negated if this job did that.
return function(key, cost, copies, _, limit, length, _, now, grace)
  local text, value, startedAt = redis.pcall('GET', KEYS[key]), 0, -length
  if text then
    value, startedAt = string.match(text.err and '' or text, '^([1-9]%d*) startedAt=([1-9]%d*)$')
    if not value or #value > 15 or #startedAt > 15 then
      return nil
    end
    value, startedAt = value + 0, startedAt + 0
  end
  local opens = startedAt + length <= now
  if opens then
    value, startedAt = 0, now
  end
  local passed = math.max(0, math.min(copies, math.floor((limit - value) / cost)))
  value = value + passed * cost
  text = passed > 0 and string.format('%d startedAt=%d', value, startedAt)
  return passed, text, opens and length + grace or 'KEEPTTL', value, opens and -startedAt or startedAt
end
