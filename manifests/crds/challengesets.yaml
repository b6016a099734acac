# Generated from core/src/resources by `UPDATE_MANIFESTS=1 cargo test crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: challengesets.kimo.kimo.io
spec:
  group: kimo.kimo.io
  names:
    categories:
    - kimo
    kind: ChallengeSet
    plural: challengesets
    singular: challengeset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.active
      name: Active
      type: boolean
    - jsonPath: .spec.schedule.startAt
      name: Start
      type: string
    - jsonPath: .spec.schedule.endAt
      name: End
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A round: its challenges run only inside its schedule, or that of another round that lists them."
        properties:
          spec:
            default: {}
            description: Which challenges belong to the round, and when it is.
            properties:
              challenges:
                description: The names of ChallengeTemplates in the same namespace.
                items:
                  type: string
                type: array
              schedule:
                description: "When the round is. Absent: always."
                properties:
                  endAt:
                    description: "Instances end at this RFC 3339 time, and no extension passes it. Moving it moves their deadlines. Absent: the round does not end."
                    type: string
                  startAt:
                    description: "Instances wait in Pending until this RFC 3339 time. Absent: the round has begun."
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw and decided.
            properties:
              active:
                description: Whether the round is on.
                type: boolean
              conditions:
                description: "Ready: the spec is valid. Stalled: it is not. Active: the round is on."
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
              message:
                description: When the round begins or ends, and which of its challenges have no template.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
