-- The reply in a receipt, after any serial. It is '' if the script that took the receipt died halfway.
local call = require('lib.call')

return function(receipt, serial)
  local packed = receipt and string.sub(receipt, #(serial or call.serial) + 1)
  return packed == '' and '' or packed and cmsgpack.unpack(packed)
end
