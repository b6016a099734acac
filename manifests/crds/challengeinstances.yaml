# Generated from core/src/resources by `UPDATE_MANIFESTS=1 cargo test crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: challengeinstances.kimo.kimo.io
spec:
  group: kimo.kimo.io
  names:
    categories:
    - kimo
    kind: ChallengeInstance
    plural: challengeinstances
    singular: challengeinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.templateRef
      name: Challenge
      type: string
    - jsonPath: .spec.team
      name: Team
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One team's running copy of a challenge, which ends at its deadline.
        properties:
          spec:
            default: {}
            description: Which challenge to run, for whom, and until when.
            properties:
              env:
                description: >-
                  Other values for variables to which the template gives a literal value. A
                  change restarts the pod and keeps the deadline.
                items:
                  description: Another value for one of the template's environment variables.
                  properties:
                    name:
                      description: The variable's name.
                      type: string
                    value:
                      description: "Its value, taken literally: $(NAME) is not expanded."
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              expiresAt:
                description: When the instance ends, as an RFC 3339 time. Never together with ttlOverride.
                type: string
              extendedUntil:
                description: >-
                  The instance lives at least until this RFC 3339 time, hard stops aside. Every
                  extension writes it, and no update but set-expiry moves it earlier or removes it.
                type: string
              lifecycle:
                description: How the instance ends.
                properties:
                  shutdownPolicy:
                    description: >-
                      What happens at the deadline. Delete (the default) deletes the instance.
                      DeleteForeground keeps it visible until its pod is gone. Retain deletes only what it
                      owns, and is what an instance that Helm or a GitOps tool applies always gets.
                    type: string
                  shutdownTime:
                    description: A hard stop that no extension passes, as an RFC 3339 time.
                    type: string
                  ttlSecondsAfterFinished:
                    description: >-
                      How many seconds the instance stays after it has finished or failed. If unset
                      here and in the defaults, a finished instance stays until its deadline and a
                      failed one for 600.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              player:
                description: The player, as any printable text of up to 256 characters. Fixed once created.
                type: string
              team:
                description: >-
                  The team, as any printable text of up to 256 characters. Required, and fixed
                  once created.
                type: string
              templateRef:
                description: >-
                  The name of a ChallengeTemplate in the same namespace. Required, and fixed once
                  created.
                type: string
              ttlOverride:
                description: "The whole life, counted from the start, in place of the template's ttl: a duration such as 90m or 1h30m. 0s means no TTL. Never together with expiresAt."
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw and decided. Times are whole seconds in UTC.
            properties:
              conditions:
                description: "Ready: the pod is ready; absent on a tracked instance that has ended or waits its turn. Finished: the pod ran to completion, or the instance failed. Stalled: it has failed, or a policy keeps it from being launched."
                items:
                  description: One aspect of an object's state, in the form that `kubectl wait` understands.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition describes.
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about, such as Ready.
                      type: string
                  type: object
                type: array
              endpoint:
                description: The first of endpoints.
                type: string
              endpoints:
                description: "What a player pastes to reach each exposed port, public ones first: https://HOST, nc HOST PORT, ncat --ssl HOST PORT, or inside the cluster name.namespace.svc:port."
                items:
                  type: string
                type: array
              expiresAt:
                description: >-
                  The deadline; absent if there is none. On a Failed instance, when it will be
                  cleaned up.
                type: string
              launchedAt:
                description: When the instance left Pending. The template's startupTimeout counts from here.
                type: string
              message:
                description: Why the instance is in that phase, for people.
                type: string
              namedEndpoints:
                description: Those of endpoints whose ports have names, with these.
                items:
                  description: An endpoint, and what its template calls it.
                  properties:
                    endpoint:
                      description: What a player pastes, as in endpoints.
                      type: string
                    name:
                      description: The port's name.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              outdated:
                description: "What differs between the running pods and today's template, files or flag, such as container.image, services.db, files: CONFIGMAP or flag. A restart brings them up to date."
                items:
                  type: string
                type: array
              phase:
                description: Pending, Creating, Running, Unhealthy, Expiring, Finished, Expired or Failed.
                type: string
              podName:
                description: The pod of the first container.
                type: string
              readyRevision:
                description: >-
                  Stands for the env and the restart that the instance was launched with, or that
                  were last ready. Empty while a restart is under way.
                type: string
              reason:
                description: Why the instance is in that phase, as one CamelCase word.
                type: string
              shutdownPolicy:
                description: The shutdown policy in effect, which still holds if the template is deleted.
                type: string
              startedAt:
                description: When the pod was first seen ready or finished. The TTL counts from here.
                type: string
              templateMissingSince:
                description: >-
                  Since when the template has been missing. A Pending instance fails 30 seconds
                  later.
                type: string
              templateTTL:
                description: >-
                  The TTL that it has from its template. From the start on, this never gets
                  shorter.
                type: string
              ttl:
                description: >-
                  The TTL in effect, which still holds if the template is deleted. Absent with
                  spec.expiresAt.
                type: string
              ttlSecondsAfterFinished:
                description: >-
                  The ttlSecondsAfterFinished in effect, which still holds if the template is
                  deleted.
                type: integer
              window:
                description: The round that the instance ends with, if a ChallengeSet lists its challenge.
                properties:
                  endAt:
                    description: When it ends; absent if it does not.
                    type: string
                  set:
                    description: The ChallengeSet. Of several that overlap or touch, the one that ends last.
                    type: string
                  startAt:
                    description: When the next round starts, while the instance waits for that.
                    type: string
                type: object
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
