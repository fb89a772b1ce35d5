/** Every option of every command. recipes.ts says which apply to which. */
export const OPTIONS = {
  config: { type: 'string' },
  redis: { type: 'string' },
  prefix: { type: 'string' },
  timeout: { type: 'string' },
  json: { type: 'boolean' },
  name: { type: 'string' },
  as: { type: 'string' },
  all: { type: 'boolean' },
  'dry-run': { type: 'boolean' },
  count: { type: 'string' },
  refused: { type: 'boolean' },
  limit: { type: 'string' },
  for: { type: 'string' },
  note: { type: 'string' },
  id: { type: 'string' },
  priority: { type: 'string' },
  clear: { type: 'boolean' },
  window: { type: 'string' },
  'time-zone': { type: 'string' },
  anchor: { type: 'string' },
  partition: { type: 'string' },
  at: { type: 'string' },
  kind: { type: 'string' },
  journal: { type: 'boolean' },
  format: { type: 'string' },
  version: { type: 'boolean', short: 'v' },
  help: { type: 'boolean', short: 'h' },
} as const;

export type Option = keyof typeof OPTIONS;
export type Values = { [Name in Option]?: (typeof OPTIONS)[Name]['type'] extends 'string' ? string : boolean };
