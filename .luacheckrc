std = 'lua51'
max_line_length = 120
read_globals = { 'redis', 'cjson', 'cmsgpack', 'KEYS', 'ARGV' }
