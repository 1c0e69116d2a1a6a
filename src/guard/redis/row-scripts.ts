// A family's rows are one hash. Their leases live in it too, so one DEL removes them and fences any load in progress.
// The fields of a spelling other than the family's own end in a suffix, which the scripts call `as`.
import { Script } from "../../redis/connection.ts";
import { IDENTITY_LUA } from "../../redis/shared/lua/identity.ts";
import type { Lifetime } from "../cache/expiry.ts";

/** Room for 64 spellings. Fields do not expire one by one, so a hash that outgrows it starts again. */
const MAX_FIELDS = 200;

/** Defines `now`, in milliseconds. */
export const CLOCK_LUA = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const PRELUDE = `${CLOCK_LUA}
local function keep(key, duration)
  if redis.call('PTTL', key) < tonumber(duration) then redis.call('PEXPIRE', key, duration) end
end
local function hold(key, node, as, token, duration)
  redis.call('HSET', key, 'node', node, 'lease' .. as, token, 'until' .. as, now + duration)
  keep(key, duration)
end
`;

/** What Redis has for an id. A key that holds no row is like an expired negative entry. */
export interface RowRecord extends Lifetime {
  /** The token, if this process is to load the row. */
  lease: string | undefined;
  bytes: Uint8Array;
}

/** Who ran a script, and when by its own clock. */
export interface ServerStamp {
  node: Buffer;
  time: number;
}

const NODE_BYTES = 32;
const RECORD_HEADER = 21;

/** The reply of READ_ROWS is one string, which clients parse faster than an array. */
export function parseRecords(reply: Buffer, token: string): { stamp: ServerStamp; records: RowRecord[] } {
  const records: RowRecord[] = [];
  for (let at = NODE_BYTES + 8; at < reply.length; ) {
    const start = at + RECORD_HEADER;
    const end = start + reply.readUInt32LE(at + 17);
    const [refreshIn, expiresIn] = [reply.readDoubleLE(at + 1), reply.readDoubleLE(at + 9)];
    records.push({
      lease: reply[at] === 1 ? token : undefined,
      refreshIn,
      expiresIn,
      bytes: reply.subarray(start, end),
    });
    at = end;
  }
  return { stamp: { node: Buffer.from(reply.subarray(0, NODE_BYTES)), time: reply.readDoubleLE(NODE_BYTES) }, records };
}

/** Arguments: a lease's token and duration, then any suffixes. What another server wrote may have been invalidated since. */
export const READ_ROWS = /* @__PURE__ */ new Script(`${IDENTITY_LUA}${PRELUDE}
local node, call, pack = identity(), redis.call, struct.pack
local reply = {node .. struct.pack('<d', now)}
for index, key in ipairs(KEYS) do
  local as = ARGV[index + 2] or ''
  local entry = as == '' and call('HMGET', key, 'node', 'row', 'refresh', 'expires')
    or call('HMGET', key, 'node', 'row' .. as, 'refresh' .. as, 'expires' .. as)
  if entry[1] and (entry[1] ~= node or (as ~= '' and not entry[3] and redis.call('HLEN', key) > ${MAX_FIELDS})) then
    redis.call('DEL', key)
    entry = {}
  end
  local refresh, granted = (entry[3] or now) - now, 0
  if refresh <= 0 then
    local lease = entry[1] and redis.call('HMGET', key, 'lease' .. as, 'until' .. as) or {}
    if not lease[1] or lease[1] == ARGV[1] or tonumber(lease[2]) <= now then
      hold(key, node, as, ARGV[1], ARGV[2])
      granted = 1
    end
  end
  local row = entry[2] or ''
  reply[index + 1] = pack('<BddI4c0', granted, refresh, (entry[4] or now) - now, #row, row)
end
return table.concat(reply)
`);

/**
 * Arguments for each key: the action, the suffix, the lease's token, a row, and three times. Only the holder is obeyed.
 * The row keeps the node of its lease, so one whose lease a failover brought back is never read.
 */
export const USE_LEASES = /* @__PURE__ */ new Script(`${PRELUDE}
for index, key in ipairs(KEYS) do
  local action, as, token, row, refresh, expires, duration = unpack(ARGV, 7 * index - 6, 7 * index)
  local entry = redis.call('HMGET', key, 'node', 'lease' .. as, 'refresh' .. as)
  local node = entry[1]
  if entry[2] == token then
    if action == 'renew' then
      hold(key, node, as, token, duration)
    elseif action == 'release' and entry[3] then
      redis.call('HDEL', key, 'lease' .. as, 'until' .. as)
    else
      local alone = redis.call('HLEN', key) == (entry[3] and 6 or 3)
      if alone then
        redis.call('DEL', key)
      else
        redis.call('HDEL', key, 'lease' .. as, 'until' .. as, 'row' .. as, 'refresh' .. as, 'expires' .. as)
      end
      if action == 'put' then
        redis.call('HSET', key, 'node', node, 'row' .. as, row, 'refresh' .. as, now + refresh, 'expires' .. as, now + expires)
        if alone then redis.call('PEXPIRE', key, duration) else keep(key, duration) end
      end
    end
  end
end
return 0
`);

export const REMOVE_ROWS = /* @__PURE__ */ new Script("return redis.call('DEL', unpack(KEYS))");
