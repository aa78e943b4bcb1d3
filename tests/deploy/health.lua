-- Runs Argo CD's health check on the statuses that the operator writes.
local check = assert(loadfile("examples/gitops/argocd/health.lua"))

local function health(status)
  return setfenv(check, { obj = { metadata = { generation = 2 }, status = status }, ipairs = ipairs })().status
end

local function status(generation, reason, holding)
  local conditions = {}
  for index, type in ipairs({ "Ready", "Reconciling", "Stalled" }) do
    conditions[index] = { type = type, status = type == holding and "True" or "False", reason = reason, message = "" }
  end
  return { observedGeneration = generation, conditions = conditions }
end

assert(health(nil) == "Progressing")
assert(health({ observedGeneration = -1 }) == "Progressing")
assert(health(status(1, "Running", "Ready")) == "Progressing")
assert(health(status(2, "Running", "Ready")) == "Healthy")
assert(health(status(2, "Rebuilding", "Reconciling")) == "Progressing")
assert(health(status(2, "InvalidSql", "Stalled")) == "Degraded")
assert(health(status(2, "Suspended")) == "Suspended")
