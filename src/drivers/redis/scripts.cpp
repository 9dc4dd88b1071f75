#include "drivers/redis/scripts.hpp"

#include <string>

namespace ferry::redis {
namespace {

// Redis does not undo a script that fails halfway, so each one adds before it removes.

constexpr std::string_view names = R"lua(
local stream, retry, retry_due, delayed, delayed_due, marks, dead = unpack(KEYS)
local group, me, released, call = ARGV[1], ARGV[2], 'ferry-released', redis.call
)lua";

constexpr std::string_view clock = R"lua(
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
)lua";

// Ids are padded so that those due in the same millisecond sort in order.
constexpr std::string_view storing = R"lua(
local function store(key, due_key, delay, first_field)
  local ms, serial = call('XADD', key, '*', unpack(ARGV, first_field)):match('(%d+)-(%d+)')
  local due = delay == '0' and now or now + delay + 1
  call('ZADD', due_key, string.format('%d', due), string.format('%s-%010d', ms, serial))
end
)lua";

constexpr std::string_view listing = R"lua(
local function named(row)
  for i = 1, #row, 2 do row[row[i]] = row[i + 1] end
  return row
end
local function list(...)
  local rows = call('XINFO', ...)
  for _, row in ipairs(rows) do named(row) end
  return rows
end
local function group_on(key)
  for _, row in ipairs(call('EXISTS', key) == 1 and list('GROUPS', key) or {}) do
    if row.name == group then return row end
  end
end
)lua";

// Ids have 64-bit halves, which Lua's numbers cannot hold.
constexpr std::string_view comparing = R"lua(
local function before(left, right)
  local a, b = left:match('(%d+)-(%d+)')
  local c, d = right:match('(%d+)-(%d+)')
  if a == c then a, c = b, d end
  return #a < #c or (#a == #c and a < c)
end
)lua";

constexpr std::string_view acking = R"lua(
local function ack(key, ids)
  local all_were_pending = call('XACK', key, group, unpack(ids)) == #ids
  for _, other in ipairs(key == stream and list('GROUPS', key) or {}) do
    if other.name ~= group or not all_were_pending then
      local finished = {}
      for _, id in ipairs(ids) do
        if not before(other['last-delivered-id'], id) and
            (other.pending == 0 or #call('XPENDING', key, other.name, id, id, 1) == 0) then
          finished[#finished + 1] = id
        end
      end
      ids = finished
    end
  end
  if #ids > 0 then call('XDEL', key, unpack(ids)) end
end
)lua";

// A released entry stays pending, as idle as can be, so that the next sweep takes it in order.
// A release is no sign of a crash, so its delivery is not counted, unless it was the only one.
constexpr std::string_view owning = R"lua(
local function owned(key, id) return call('XPENDING', key, group, id, id, 1, me)[1] end
local function release(key, row)
  return call('XCLAIM', key, group, released, 0, row[1], 'TIME', 1,
    'RETRYCOUNT', math.max(row[4] - 1, 1), 'JUSTID')
end
)lua";

constexpr std::string_view prepare = R"lua(
if not redis.REDIS_VERSION_NUM then return redis.error_reply('TOOOLD 7.0 or later is needed') end
for _, use in ipairs{{'XREADGROUP', 'GROUP', group, me, 'STREAMS', stream, '>'},
    {'XACK', stream, group, 0}, {'XDEL', stream, 0}, {'XPENDING', stream, group},
    {'XCLAIM', stream, group, me, 0, 0}, {'XADD', retry, '*', 0, 0}, {'ZADD', retry_due, 0, 0},
    {'XADD', dead or stream, '*', 0, 0}, {'ZREM', delayed_due, 0}, {'ZINCRBY', marks, 0, 0},
    {'TIME'}} do
  if not redis.acl_check_cmd(unpack(use)) then
    return redis.error_reply('NOPERM the user needs ' .. use[1] .. ' on the keys of the queue')
  end
end
for _, key in ipairs{stream, dead} do
  local kind = call('TYPE', key).ok
  if kind ~= 'stream' and kind ~= 'none' then
    return redis.error_reply('WRONGTYPE the key ' .. key .. ' holds a ' .. kind .. ', not a stream')
  end
end
for _, key in ipairs{stream, retry} do
  if not group_on(key) then call('XGROUP', 'CREATE', key, group, 0, 'MKSTREAM') end
end
)lua";

constexpr std::string_view may_expire = R"lua(
if redis.acl_check_cmd and not redis.acl_check_cmd('PEXPIRE', stream, 0) then
  return redis.error_reply('NOPERM the user needs PEXPIRE on the keys of a reply queue')
end
)lua";

constexpr std::string_view expire = R"lua(
for _, key in ipairs{stream, retry, retry_due} do call('PEXPIRE', key, ARGV[3]) end
)lua";

// A server that is out of memory refuses XADD, and must still hand out the work that frees some.
constexpr std::string_view sweep = R"lua(
local lease, room, taken, lost, wait = ARGV[3], tonumber(ARGV[4]), {}, 0, tonumber(ARGV[3])
local function due(key, limit) return call('ZRANGE', key, 0, now, 'BYSCORE', 'LIMIT', 0, limit) end
local function note_next(key)
  local score = call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  if score then wait = math.max(0, math.min(wait, score - now)) end
end
local function take(source, id, deliveries, owner)
  local entry = call('XCLAIM', KEYS[source], group, me, 0, id, 'RETRYCOUNT', deliveries + 1,
    'FORCE')[1]
  if entry then taken[#taken + 1] = {source, deliveries, owner == me and 1 or 0, entry}
  else lost = lost + 1 end
end

local refused = false
for _, id in ipairs(due(delayed_due, 256)) do
  local entry = call('XRANGE', delayed, id, id)[1]
  refused = entry and type(redis.pcall('XADD', stream, '*', unpack(entry[2]))) == 'table'
  if refused then break end
  if entry then call('XDEL', delayed, id) else lost = lost + 1 end
  call('ZREM', delayed_due, id)
end
if not refused then note_next(delayed_due) end

for source = 1, 2 do
  local idle = call('XPENDING', KEYS[source], group, 'IDLE', lease, '-', '+', room - #taken)
  for _, row in ipairs(idle) do take(source, row[1], row[4], row[2]) end
end
for _, id in ipairs(due(retry_due, room - #taken)) do
  take(2, id, 0)
  call('ZREM', retry_due, id)
end
note_next(retry_due)
return {taken, lost, (#taken == room or lost > 0) and 0 or wait}
)lua";

// Trimming is for entries whose last ack was another client's, or whose last group was destroyed.
constexpr std::string_view tidy = R"lua(
for _, key in ipairs{stream, retry} do
  for _, row in ipairs(list('CONSUMERS', key, group)) do
    if row.pending == 0 and row.idle > tonumber(ARGV[3]) and row.name:sub(1, 6) == 'ferry-' then
      call('XGROUP', 'DELCONSUMER', key, group, row.name)
    end
  end
end
for _, marked in ipairs(call('ZRANGE', marks, 0, -1)) do
  local key, id = KEYS[tonumber(marked:sub(1, 1))], marked:sub(3)
  if #call('XPENDING', key, group, id, id, 1) == 0 then call('ZREM', marks, marked) end
end
local oldest
for _, row in ipairs(list('GROUPS', stream)) do
  local unread = call('XRANGE', stream, '(' .. row['last-delivered-id'], '+', 'COUNT', 1)[1]
  local needed = call('XPENDING', stream, row.name)[2] or (unread and unread[1])
  if needed and (not oldest or before(needed, oldest)) then oldest = needed end
end
if oldest then call('XTRIM', stream, 'MINID', oldest) else call('XTRIM', stream, 'MAXLEN', 0) end
)lua";

constexpr std::string_view ack = R"lua(
ack(KEYS[tonumber(ARGV[3])], {unpack(ARGV, 4)})
)lua";

constexpr std::string_view if_owned = R"lua(
local action, key, results, acked = ARGV[3], KEYS[tonumber(ARGV[4])], {}, {}
for i = 5, #ARGV do
  local id, result = ARGV[i], 1
  local row = owned(key, id)
  if not row then result = 0
  elseif action == 'ack' then acked[#acked + 1] = id
  elseif action == 'release' then result = 2 - #release(key, row)
  else result = 2 - #call('XCLAIM', key, group, me, 0, id, 'JUSTID') end
  results[#results + 1] = result
end
if #acked > 0 then ack(key, acked) end
return results
)lua";

constexpr std::string_view move = R"lua(
local key, id, target = KEYS[tonumber(ARGV[3])], ARGV[4], ARGV[5]
if id ~= '' and not owned(key, id) then return 0 end
if target == 'retry' then store(retry, retry_due, ARGV[6], 7) end
if target == 'dead' then call('XADD', dead, '*', unpack(ARGV, 7)) end
if id ~= '' then ack(key, {id}) end
return 1
)lua";

constexpr std::string_view mark = R"lua(
if not owned(KEYS[tonumber(ARGV[3])], ARGV[4]) then return 0 end
return tonumber(call('ZINCRBY', marks, 1, ARGV[3] .. ' ' .. ARGV[4]))
)lua";

constexpr std::string_view disown = R"lua(
local keep, lost = {}, 0
for i = 3, #ARGV do keep[ARGV[i]] = true end
for source = 1, 2 do
  local key, kept = KEYS[source], false
  for _, row in ipairs(call('XPENDING', key, group, '-', '+', 2147483647, me)) do
    if keep[source .. ' ' .. row[1]] then kept = true
    else lost = lost + 1 - #release(key, row) end
  end
  if not kept then call('XGROUP', 'DELCONSUMER', key, group, me) end
end
return lost
)lua";

constexpr std::string_view publish_later = R"lua(
store(delayed, delayed_due, ARGV[3], 4)
)lua";

constexpr std::string_view publish_to_group = R"lua(
if not group_on(stream) then return false end
store(retry, retry_due, ARGV[3], 4)
return 'OK'
)lua";

// Only reading them all would count the entries that a group has yet to read. Each of these bounds
// is exact in its own case: for the slowest group, and for one that has passed over no gap.
constexpr std::string_view count = R"lua(
local ready, held, later = 0, 0, 0
for _, key in ipairs{delayed_due, retry_due} do
  local due = call('ZCOUNT', key, 0, now)
  ready, later = ready + due, later + call('ZCARD', key) - due
end
local unread = call('XLEN', stream)
for _, key in ipairs{stream, retry} do
  local row = group_on(key)
  for _, owner in ipairs(row and call('XPENDING', key, group)[4] or {}) do
    if owner[1] == released then ready = ready + owner[2] else held = held + owner[2] end
  end
  if row and key == stream then
    local info = named(call('XINFO', 'STREAM', stream))
    unread = math.min(unread - row.pending, info['entries-added'] - (row['entries-read'] or 0))
    if unread < 0 or row['last-delivered-id'] == info['last-generated-id'] then unread = 0 end
  end
end
return {ready + unread, held, later}
)lua";

std::string join(std::initializer_list<std::string_view> parts) {
  std::string text(names);
  for (const auto part : parts) text += part;
  return text;
}

std::string source_of(Script script) {
  switch (script) {
    case Script::prepare:
      return join({listing, prepare});
    case Script::prepare_replies:
      return join({listing, may_expire, prepare, expire});
    case Script::expire:
      return join({expire});
    case Script::sweep:
      return join({clock, sweep});
    case Script::tidy:
      return join({listing, comparing, tidy});
    case Script::ack:
      return join({listing, comparing, acking, ack});
    case Script::if_owned:
      return join({listing, comparing, acking, owning, if_owned});
    case Script::move:
      return join({clock, storing, listing, comparing, acking, owning, move});
    case Script::mark:
      return join({owning, mark});
    case Script::disown:
      return join({owning, disown});
    case Script::publish_later:
      return join({clock, storing, publish_later});
    case Script::publish_to_group:
      return join({clock, storing, listing, publish_to_group});
    case Script::count:
      return join({clock, listing, count});
  }
  return {};
}

}  // namespace

Command call(Script script, const Keys& keys, std::string_view consumer,
             std::string_view dead_letter_key) {
  Command command{"EVAL",       source_of(script), dead_letter_key.empty() ? "6" : "7",
                  keys.stream,  keys.retry,        keys.retry_due,
                  keys.delayed, keys.delayed_due,  keys.marks};
  if (!dead_letter_key.empty()) command.add(dead_letter_key);
  command.add(keys.group).add(consumer);
  return command;
}

}  // namespace ferry::redis
