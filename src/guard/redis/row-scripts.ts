// A row is a hash. Its lease lives in the same key, so one DEL removes the row and fences any load in progress.
import { Script } from "../../redis/connection.ts";
import { IDENTITY_LUA } from "../../redis/shared/lua/identity.ts";
import type { Lifetime } from "../cache/expiry.ts";

const PRELUDE = `${IDENTITY_LUA}
local node = identity()
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function hold(key, token, duration)
  redis.call('HSET', key, 'node', node, 'lease', token, 'until', now + duration)
  if redis.call('PTTL', key) < duration then redis.call('PEXPIRE', key, duration) end
end
`;

/** What READ_ROWS gives for each key. A key that holds no row is like an expired negative entry. */
export interface RowRecord extends Lifetime {
  granted: boolean;
  bytes: Uint8Array;
}

const RECORD_HEADER = 21;

/** The reply is one string, which clients parse faster than an array. */
export function parseRecords(reply: Uint8Array): RowRecord[] {
  const { buffer, byteOffset, length } = reply;
  const view = new DataView(buffer, byteOffset, length);
  const records: RowRecord[] = [];
  for (let at = 0; at < length; ) {
    const start = at + RECORD_HEADER;
    const end = start + view.getUint32(at + 17, true);
    const [refreshIn, expiresIn] = [view.getFloat64(at + 1, true), view.getFloat64(at + 9, true)];
    records.push({ granted: reply[at] === 1, refreshIn, expiresIn, bytes: reply.subarray(start, end) });
    at = end;
  }
  return records;
}

/** Arguments: a lease's token and duration. What another server wrote may have been invalidated since. */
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
  local row = entry[2] or ''
  reply[index] = struct.pack('<BddI4c0', granted, refresh, (entry[4] or now) - now, #row, row)
end
return table.concat(reply)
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
