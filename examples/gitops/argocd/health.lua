-- Argo CD's health of a Weir resource, which it passes as `obj`.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator" }
end

local health = "Progressing"
if ready.status == "True" then
  health = "Healthy"
elseif conditions.Stalled.status == "True" then
  health = "Degraded"
elseif ready.reason == "Suspended" then
  health = "Suspended"
end
return { status = health, message = ready.reason .. ": " .. ready.message }
