/**
 * Defines `identity()`: 16 digits of the server's run_id, which a restart changes, then 16 of its
 * master_replid, which a promotion changes. Either can bring back older data.
 */
export const IDENTITY_LUA = `
local function infoField(text, name)
  local _, last = string.find(text, name .. ':', 1, true)
  return string.sub(text, last + 1, last + 16)
end
local function identity()
  local text = redis.pcall('INFO', 'server', 'replication')
  if type(text) ~= 'string' then
    error('bloomery needs Redis 7 or Valkey, and the INFO command (+info in an ACL), ' ..
      'to notice restarts and failovers: ' .. text.err, 0)
  end
  return infoField(text, 'run_id') .. infoField(text, 'master_replid')
end
`;
