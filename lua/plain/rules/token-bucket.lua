-- A bucket of `burst` tokens. Numbers: the tokens that are out, and the progress towards the next.
return function(key, cost, copies, _, limit, length, burst, now, grace)
  local text = redis.pcall('GET', KEYS[key])
  local stored, part, since, expiresAt, value = 0, 0, now, 0, 0
  if text then
    local pattern = '^([1-9]%d*) part=(%d+) refilledAt=([1-9]%d*) expiresAt=([1-9]%d*)$'
    stored, part, since, expiresAt = string.match(text.err and '' or text, pattern)
    if not stored or #part > 1 and string.byte(part) == 48 then
      return nil
    end
    stored, since, expiresAt = stored + 0, since + 0, expiresAt + 0
    local progress = part + (now - since + 0.0) * limit
    if since > now or stored > 1e15 or progress > 1e15 or expiresAt > 1e15 then
      return nil
    end
    part = progress % length
    value = stored - (progress - part) / length
    if value <= 0 or expiresAt <= now then
      value, part = 0, 0
    end
  end
  local fitting = (burst - value) / cost
  local passed = fitting >= copies and copies or math.max(0, math.floor(fitting))
  value = value + passed * cost
  local untilFull = -(passed > 0 and value or stored) * (length + 0.0) / limit
  -- Rounded up, and at most 36,500 days.
  untilFull = untilFull > -3153600000000 and untilFull % 1 - untilFull or 3153600000000
  if passed == 0 then
    -- The verb lengthens a life that is too short for this rate.
    return since + untilFull <= expiresAt and 0, nil, nil, value, part
  end
  expiresAt = now + untilFull > expiresAt and now + untilFull or expiresAt
  text = string.format('%d part=%d refilledAt=%d expiresAt=%d', value, part, now, expiresAt)
  return passed, text, expiresAt - now + grace, value, part
end
