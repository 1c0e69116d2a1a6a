// The scripts of the log, and of what a guard records beside it.
import { protocolScript } from "./prelude.ts";

/** (epoch, position or '' to skip the log, window or '') → state, the position reached, 1 after a gap, entries. */
export const SYNC = /* @__PURE__ */ protocolScript(`
requireWritable()
if not inspectOrStart(ARGV[3]) then return {cjson.encode({version = m.version}), 0, 1, {}} end
local position, head, length = tonumber(ARGV[2]), number('position'), call('LLEN', log)
if length > head or (position and ARGV[1] == m.epoch and position > head) then lose('rewound') end
local gap = not position or ARGV[1] ~= m.epoch or head - position > length
local entries, bytes = {}, 0
if gap then position = head end
while position < head and bytes < 2 ^ 19 do
  for _, entry in ipairs(call('LRANGE', log, position - head, math.min(position - head + 63, -1))) do
    entries[#entries + 1] = entry
    bytes = bytes + #entry + 128
    position = position + 1
  end
end
m.now = string.format('%.0f', now())
return {cjson.encode(m), position, gap and 1 or 0, entries}
`);

/** (window or '', message, deleted) → the window. */
export const ANNOUNCE = /* @__PURE__ */ protocolScript(`
requireWritable()
if not inspectOrStart(ARGV[1]) then return false end
append('M' .. ARGV[2])
if ARGV[3] ~= '0' then set('deleted', number('deleted') + ARGV[3]) end
return number('window')
`);

/** (window or '', field) → the window. */
export const MARK = /* @__PURE__ */ protocolScript(`
if not inspectOrStart(ARGV[1]) then return false end
mark(ARGV[2])
return number('window')
`);

/** (window or '', id, age, lease or 0 to end it) → the window. A renewal also restores an intent that was lost. */
export const INTEND = /* @__PURE__ */ protocolScript(`
requireWritable()
if not inspectOrStart(ARGV[1]) then return false end
if ARGV[4] == '0' then
  call('ZREM', intents, ARGV[2])
  call('ZREM', deadlines, ARGV[2])
else
  call('ZADD', intents, 'NX', now() - ARGV[3], ARGV[2])
  call('ZADD', deadlines, now() + ARGV[4], ARGV[2])
end
set('intents', call('ZCARD', intents))
return number('window')
`);
