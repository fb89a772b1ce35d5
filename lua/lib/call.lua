-- What the jobs of one script call share.
return {
  -- The clock of the job at hand, and what is added to every TTL under it.
  now = 0,
  grace = 0,
  -- How many more members of sorted sets the call may read. A job that finds it spent is sent again.
  budget = 96,
  -- The server's time, or 0 if it may not be read.
  time = 0,
  -- Its cells may have intents.
  hasSlots = false,
  -- The job at hand is only being tried, so nothing is written.
  isTrial = false,
  -- The cells of an `apply`, which its intents have been taken from.
  opened = false,
  receiptTtl = false,
  -- What the receipt starts with, and whether that is to be made (NX) or is there from an earlier call (XX).
  serial = '',
  receiptIs = 'NX',
  claimed = false,
  wrote = false,
  -- The reply to the whole call, once it is known that it may not write.
  halt = false,
}
