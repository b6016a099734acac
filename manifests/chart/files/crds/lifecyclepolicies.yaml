# Generated from core/src/resources by `UPDATE_MANIFESTS=1 cargo test crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: lifecyclepolicies.kimo.kimo.io
spec:
  group: kimo.kimo.io
  names:
    categories:
    - kimo
    kind: LifecyclePolicy
    plural: lifecyclepolicies
    singular: lifecyclepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.limits.maxLifetime
      name: Max Lifetime
      type: string
    - jsonPath: .spec.limits.maxExtensions
      name: Extensions
      type: integer
    - jsonPath: .spec.limits.maxInstancesPerTeam
      name: Per Team
      type: integer
    - jsonPath: .status.namespaceCount
      name: Namespaces
      type: integer
    - jsonPath: .status.violations
      name: Violations
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Defaults and limits for lifetimes. Every policy that selects a namespace
          applies in it.
        properties:
          spec:
            default: {}
            description: Where the policy applies, and what it sets.
            properties:
              defaults:
                description: >-
                  What templates and instances get if they say nothing. Of several policies that
                  set a default, the first by name wins.
                properties:
                  lifecycle:
                    description: How instances end, unless they or their template say otherwise.
                    properties:
                      shutdownPolicy:
                        description: "What happens at an instance's deadline: Delete, DeleteForeground or Retain."
                        type: string
                      ttlSecondsAfterFinished:
                        description: How many seconds an instance stays after it has finished or failed.
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ttl:
                    description: >-
                      Stamped on a template that has no ttl, or with kinds on a new object that has
                      no mark, as a duration.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              exempt:
                description: Who may break the limits, all but maxInstancesPerTeam.
                properties:
                  groups:
                    description: Group names.
                    items:
                      type: string
                    type: array
                  users:
                    description: User names. A service account is system:serviceaccount:NAMESPACE:NAME.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kinds:
                description: >-
                  The policy is about marked objects of these kinds, and not about templates and
                  instances. Each is spelled as in the chart's expiry.kinds, such as namespaces or
                  deployments.apps.
                items:
                  type: string
                type: array
              limits:
                description: >-
                  What templates and instances may ask for. Of several policies, the strictest
                  limit wins.
                properties:
                  allowedRegistries:
                    description: "Where every image must come from: registries, or paths in them, such as example.org/ctf. Absent: anywhere."
                    items:
                      type: string
                    type: array
                  extendWindow:
                    description: >-
                      The deadline of a started instance may move later only when at most this much
                      time is left, as a duration.
                    type: string
                  forbid:
                    description: "What templates may not ask for: any of root, writableRoot, privilegeEscalation, capabilities, unconfined, privileged, runtimeClassName, imagePullSecrets, nodeSelector, tolerations, priorityClassName, labels, annotations, nodePort, internet, peers and secrets. A security profile counts as all that it stands for."
                    items:
                      type: string
                    type: array
                  maxExtensions:
                    description: How often the deadline of a started instance may move later. 0 forbids it.
                    type: integer
                  maxInstancesPerTeam:
                    description: How many live instances one team may have in a namespace. More wait in Pending.
                    type: integer
                  maxLifetime:
                    description: >-
                      The most time from an instance's start to its deadline, as a duration. Every
                      instance then needs a deadline. It is also the most for a template's startupTimeout.
                    type: string
                  minTTL:
                    description: The least ttl or ttlOverride other than 0s, as a duration.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mode:
                description: >-
                  Enforce (the default) refuses what breaks a limit. Warn lets it pass with a
                  warning.
                type: string
              namespaceSelector:
                description: "The namespaces that the policy applies in, by their labels. Absent: every namespace."
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: What the controller last found.
            properties:
              message:
                description: Why the policy may do nothing, or the first violation.
                type: string
              namespaceCount:
                description: How many namespaces it selects.
                type: integer
              namespaces:
                description: The first 50 of the namespaces that the policy selects, by name.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              violations:
                description: How many objects and teams break it.
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
