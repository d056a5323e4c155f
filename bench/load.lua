-- For wrk: posts the lines of a file in turn, and checks that every reply holds the expected text.
-- Arguments: FILE TEXT
local threads = {}
local requests, turn, expected = {}, 0, nil
wrong = 0

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  wrk.headers["Content-Type"] = "application/json"
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, nil, body)
  end
  expected = args[2]
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, _, body)
  if status >= 300 or not body:find(expected, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local failed = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("wrong")
  end
  print(string.format('{"requests": %d, "failed": %d, "micros": %d, "p99": %d}',
    summary.requests, failed, summary.duration, latency:percentile(99)))
end
