// A row is a hash. Its lease lives in the same key, so one DEL removes the row and fences any load in progress.
import { Script } from "../../redis/connection.ts";
import { IDENTITY_LUA } from "../../redis/shared/lua/identity.ts";

const PRELUDE = `${IDENTITY_LUA}
local node = identity()
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function hold(key, token, duration)
  redis.call('HSET', key, 'node', node, 'lease', token, 'until', now + duration)
  if redis.call('PTTL', key) < duration then redis.call('PEXPIRE', key, duration) end
end
`;

/** The values for each key in the reply of READ_ROWS. */
export const READ_WIDTH = 4;

/**
 * Arguments: a lease's token and duration. For each key: 1 if the lease was granted, the milliseconds until
 * the refresh and until the expiry, and the row or 0. What another server wrote may have been invalidated since.
 */
export const READ_ROWS = /* @__PURE__ */ new Script(`${PRELUDE}
local reply = {}
for index, key in ipairs(KEYS) do
  local entry = redis.call('HMGET', key, 'node', 'row', 'refresh', 'expires')
  if entry[1] and entry[1] ~= node then
    redis.call('DEL', key)
    entry = {}
  end
  local refresh, granted = (entry[3] or now) - now, 0
  if refresh <= 0 then
    local lease = redis.call('HMGET', key, 'lease', 'until')
    if not lease[1] or lease[1] == ARGV[1] or tonumber(lease[2]) <= now then
      hold(key, ARGV[1], tonumber(ARGV[2]))
      granted = 1
    end
  end
  local at = ${READ_WIDTH} * index
  reply[at - 3], reply[at - 2], reply[at - 1], reply[at] = granted, refresh, (entry[4] or now) - now, entry[2] or 0
end
return reply
`);

/** Arguments for each key: the action, the lease's token, a row, and three times. Only the lease's holder is obeyed. */
export const USE_LEASES = /* @__PURE__ */ new Script(`${PRELUDE}
for index, key in ipairs(KEYS) do
  local action, token, row, refresh, expires, duration = unpack(ARGV, 6 * index - 5, 6 * index)
  local entry = redis.call('HMGET', key, 'node', 'lease', 'refresh')
  if entry[1] == node and entry[2] == token then
    if action == 'renew' then
      hold(key, token, tonumber(duration))
    elseif action == 'release' and entry[3] then
      redis.call('HDEL', key, 'lease', 'until')
    else
      redis.call('DEL', key)
      if action == 'put' then
        redis.call('HSET', key, 'node', node, 'row', row, 'refresh', now + refresh, 'expires', now + expires)
        redis.call('PEXPIRE', key, duration)
      end
    end
  end
end
return 0
`);

export const REMOVE_ROWS = /* @__PURE__ */ new Script("return redis.call('DEL', unpack(KEYS))");
