-- What the jobs of one script call share. lua/lib/job.lua adds what only the verbs need.
return {
  -- Keys that follow a caller's clock outlive their time by this much, since that clock may stand still or be off.
  GRACE = 60000,
  -- The server's time, or 0 if it may not be read.
  time = 0,
  receiptTtl = false,
  -- What the receipt starts with, and whether that is to be made (NX) or is there from an earlier call (XX).
  serial = '',
  receiptIs = 'NX',
  claimed = false,
  wrote = false,
  -- The reply to the whole call, once it is known that it may not write.
  halt = false,
}
