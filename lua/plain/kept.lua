-- Reads the flags of a window whose keys outlast it: H, P, S and J for the keys of holds, periods, a split and a
-- journal, B if it spends packs, and a number for how long they are kept.
-- Returns that time, how far on its split, wallet and journal are, and how many keys it has.
local last, keptMs, split, wallet, journal, keys

return function(flags)
  if flags ~= last then
    local holds, periods, hasSplit, packs, lines, kept = string.match(flags, '^(H?)(P?)(S?)(B?)(J?)(%d+)')
    split = 1 + #holds + #periods
    keys = split + 4 * #hasSplit + #lines
    last, keptMs, wallet, journal = flags, kept + 0, packs ~= '' and split + 2, lines ~= '' and keys - 1
  end
  return keptMs, split, wallet, journal, keys
end
