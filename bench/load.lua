-- Requests for wrk. Arguments: MODE PREFIX [SHAPE] [SIZE] [KEYS] [PAUSE] [REUSE]
--   MODE   new: every key differs; replay: KEYS keys in a scattered order; unkeyed: no key
--   SHAPE  json or multipart, of about SIZE bytes
--   PAUSE  mean milliseconds that each connection waits between requests
--   REUSE  0 to close the connection after each request
local sent, head, tail, keys, pause = 0

local function json_body(size)
  local items = {}
  for number = 1, math.floor((size - 90) / 52) do
    items[number] = string.format('{"sku":"item-%08d","quantity":2,"price":1999.5}', number)
  end
  local rest = #items > 0 and ',"items":[' .. table.concat(items, ",") .. "]" or ""
  return "application/json",
    '{"customer":"cus_000000000007","currency":"eur","amount":1250,"description":"two books"'
    .. rest .. "}"
end

local function multipart_body(size)
  return "multipart/form-data; boundary=frontier",
    '--frontier\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n'
    .. string.rep("0123456789", size / 10) .. "\r\n--frontier--\r\n"
end

function init(args)
  local make = args[3] == "multipart" and multipart_body or json_body
  local media, body = make(tonumber(args[4] or 100))
  keys = args[1] == "replay" and tonumber(args[5] or 10000)
  pause = tonumber(args[6] or 0)
  if pause == 0 then delay = nil end
  head = table.concat({
    "POST /v1/payments HTTP/1.1", "Host: shop.test", "Authorization: Bearer benchmark",
    "Content-Type: " .. media, "Content-Length: " .. #body,
    (args[1] == "unkeyed" and "X-Request: " or "Idempotency-Key: ") .. args[2] .. "-",
  }, "\r\n")
  tail = (args[7] == "0" and "\r\nConnection: close" or "") .. "\r\n\r\n" .. body
end

function request()
  sent = sent + 1
  return head .. (keys and sent * 7919 % keys or sent) .. tail
end

function delay()
  return math.floor(math.random() * 2 * pause + 0.5)
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p50": %f, "p99": %f, "refused": %d, '
    .. '"broken": %d}', summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, errors.status, errors.connect + errors.read + errors.write))
end
