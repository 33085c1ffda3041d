-- What one would build on Redis instead: a fenced completion, a claim with a lease, or both, with
-- a revision and an event for each. An empty argument leaves that half out.
local agent, finished, finished_run, new_run = unpack(ARGV)
local revision = redis.call('INCR', 'revision')

local function complete(id, run)
  local owner_run, dependents = unpack(redis.call('HMGET', id, 'run', 'dependents'))
  if owner_run ~= run then
    return false
  end
  redis.call('HSET', id, 'status', 'completed', 'run', '', 'revision', revision)
  redis.call('ZREM', 'leases', id)
  for dependent in dependents:gmatch('[^,]+') do
    if redis.call('HINCRBY', dependent, 'unmet', -1) == 0 then
      redis.call('ZADD', 'ready', redis.call('HGET', dependent, 'rank'), dependent)
    end
  end
  redis.call('XADD', 'log', '*', 'action', 'completed', 'task', id, 'revision', revision)
  return true
end

local function claim(run)
  local id = redis.call('ZPOPMIN', 'ready')[1]
  if id == nil then
    return { outcome = 'finished' }
  end
  redis.call('HSET', id, 'status', 'in_progress', 'owner', agent, 'run', run, 'revision', revision)
  redis.call('ZADD', 'leases', redis.call('TIME')[1] + 3600, id)
  redis.call('XADD', 'log', '*', 'action', 'claimed', 'task', id, 'agent', agent, 'revision', revision)
  return { outcome = 'claimed', run = run, task = { id = id, title = redis.call('HGET', id, 'title') } }
end

if finished ~= '' and not complete(finished, finished_run) then
  return redis.error_reply('stale_run')
end
return new_run == '' and '{}' or cjson.encode(claim(new_run))
