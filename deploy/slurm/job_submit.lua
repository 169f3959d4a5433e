-- Adds the nodes that rackscope advises against to a job's excluded nodes. It only reads a small file, which
-- rackscope-slurm.timer keeps fresh, and it leaves a job alone wherever the advice could get it refused.
-- Keep it beside slurm.conf, with JobSubmitPlugins=lua. From a hook of your own, call rackscope_advise(job_desc).

local ADVICE = "/run/rackscope-slurm/advice"
local MAX_AGE_SECONDS = 300
-- Advice from before slurmctld started may name a node that has since left slurm.conf.
local started = os.time()

local function given(number, unset)
  return number and number < unset and number or nil
end

local function count_nodes(hostlist)
  local count = 0
  local marked = hostlist:gsub("%b[]", function(ranges) return (ranges:gsub(",", "+")) end)
  for name in marked:gmatch("[^,%s]+") do
    local names = 1
    for ranges in name:gmatch("%b[]") do
      local numbers = 0
      for first, last in ranges:gmatch("(%d+)%-?(%d*)") do
        numbers = numbers + (tonumber(last) or tonumber(first)) - tonumber(first) + 1
      end
      names = names * numbers
    end
    count = count + names
  end
  return count
end

-- The most nodes that the job can need.
local function most_nodes(job)
  local stated = given(job.max_nodes, slurm.NO_VAL)
  if stated and stated > 0 then return stated end
  if job.tres_per_job then return math.huge end
  local tasks = given(job.num_tasks, slurm.NO_VAL) or 1
  local per_node = math.max(1, given(job.ntasks_per_node, slurm.NO_VAL16) or 1)
  return math.max(given(job.min_nodes, slurm.NO_VAL) or 1, math.ceil(tasks / per_node))
end

local function advise(job)
  if job.req_nodes or job.reservation or job.contiguous == 1 or not job.user_name then return end
  -- The parts of a heterogeneous job come one by one, and each might fit where all of them do not.
  if given(job.het_job_offset, slurm.NO_VAL) then return end
  local file = io.open(ADVICE)
  if not file then return end
  local text = file:read("*a")
  file:close()
  local written = tonumber(text:match("^%d+"))
  if not written or written <= started or os.time() - written > MAX_AGE_SECONDS then return end

  local advice = {}
  for room, hostlist, workload in text:gmatch("\n(%d+)\t([^\t\n]+)\t([^\n]+)") do
    advice[workload] = { room = tonumber(room), hostlist = hostlist }
  end
  local user = "slurm:" .. job.user_name
  local found = advice[user .. "/" .. (job.name or "")] or advice[user]
  local own = job.exc_nodes or ""
  if not found or most_nodes(job) + count_nodes(own) > found.room then return end
  -- Slurm also takes the path of a file of names here.
  if own:find("/", 1, true) then return end
  job.exc_nodes = own == "" and found.hostlist or own .. "," .. found.hostlist
  slurm.log_user("%s", "rackscope: avoiding " .. found.hostlist .. ", where this workload congested a switch")
end

function rackscope_advise(job_desc)
  local done, failure = pcall(advise, job_desc)
  if not done then slurm.log_info("%s", "rackscope: " .. tostring(failure)) end
end

function slurm_job_submit(job_desc)
  rackscope_advise(job_desc)
  return slurm.SUCCESS
end

function slurm_job_modify()
  return slurm.SUCCESS
end
