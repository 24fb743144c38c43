-- Sends the requests of a file in rotation. Each is stored as its length, a newline and its bytes.
-- Twelve @ in a request become a number that no other request has.
local heads, tails, count, sent, serial = {}, {}, 0, 0, 0

local function next_request()
  local index = sent % count + 1
  sent = sent + 1
  if not tails[index] then
    return heads[index]
  end
  return heads[index] .. string.format("%012d", serial + sent) .. tails[index]
end

-- Given the number of connections, it sends each request once, and ends with the last reply.
local connections

local function next_unsent()
  if sent < count then
    return next_request()
  end
  sent = sent + 1
  if sent == count + connections then
    -- wrk sleeps out its duration unless it is interrupted.
    local ffi, SIGINT = require("ffi"), 2
    ffi.cdef("int getpid(void); int kill(int, int);")
    wrk.thread:stop()
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
  return ""
end

request = next_request

function init(args)
  if args[3] then
    -- wrk asks for one request to look at, and does not send it.
    connections, request, sent = tonumber(args[3]), next_unsent, -1
  end
  local file = assert(io.open(args[1], "rb"))
  serial = tonumber(args[2])
  for length in file:lines() do
    local raw = file:read(tonumber(length))
    local at = raw:find("@@@@@@@@@@@@", 1, true)
    count = count + 1
    heads[count] = at and raw:sub(1, at - 1) or raw
    tails[count] = at and raw:sub(at + 12)
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, failed, latency:percentile(99))
end
