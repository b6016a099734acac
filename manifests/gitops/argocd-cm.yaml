# Health checks for Argo CD, as a patch of its ConfigMap:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
#
# They use no Lua library, so they need no useOpenLibs. Nothing is reported as Suspended, since a
# sync wave waits for that as it does for Progressing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.kimo.kimo.io_ChallengeInstance: |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end

    local settled = {Running = true, Expiring = true, Finished = true, Expired = true}
    -- A round or a free slot can be days away.
    local waitsItsTurn = {
      SetNotStarted = true, SetNotFound = true,
      AlreadyRunning = true, TeamAtLimit = true, TemplateAtCapacity = true,
    }

    local health = "Progressing"
    if status.phase == "Failed" or status.reason == "PolicyViolation" then
      health = "Degraded"
    elseif settled[status.phase] or (status.phase == "Pending" and waitsItsTurn[status.reason]) then
      health = "Healthy"
    end
    return {status = health, message = status.phase .. ": " .. status.message}

  resource.customizations.health.kimo.kimo.io_ChallengeTemplate: |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end

    -- A flag Secret that is missing may be on its way from another operator.
    local health = status.ready and "Healthy" or "Progressing"
    for _, condition in ipairs(status.conditions) do
      if condition.type == "Stalled" and condition.status == "True" then
        health = "Degraded"
      end
    end
    return {status = health, message = status.message}

  resource.customizations.health.kimo.kimo.io_ChallengeSet: |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end

    -- Ready says that the schedule is valid, whether or not the round is on.
    local health = "Progressing"
    for _, condition in ipairs(status.conditions) do
      if condition.type == "Ready" then
        health = condition.status == "True" and "Healthy" or "Degraded"
      end
    end
    return {status = health, message = status.message}
