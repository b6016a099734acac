# What `expiry.kinds` adds. Run `UPDATE_MANIFESTS=1 cargo test --workspace drift` to rewrite it.
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-controller-expiry
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, delete]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [get, list, watch, delete]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get, list, watch, delete]
  - apiGroups: ["example.org"]
    resources: [previews]
    verbs: [get, list, watch, delete]
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-webhook-expiry
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [list]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: ["example.org"]
    resources: [previews]
    verbs: [list]
  # To ask whether whoever sets a mark may delete the object.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-webhook-expiry-key
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # To sign the deadlines that it accepts. It is bound only in KIMO's namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kimo-expiry-key]
    verbs: [get]
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-controller-expiry
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-controller-expiry
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: "kimo-system"
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-webhook-expiry
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-webhook-expiry
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: "kimo-system"
---
# Source: kimo/templates/expiry-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-webhook-expiry-key
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-webhook-expiry-key
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: "kimo-system"
---
# Source: kimo/templates/webhook/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kimo
  labels:
    app.kubernetes.io/part-of: kimo
webhooks:
  - name: mutate.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    # A policy in Warn mode leaves an Event.
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /mutate
    # Status writes and deletions are not matched, so instances end on time with no webhook.
    rules:
      - apiGroups: [kimo.kimo.io]
        apiVersions: [v1alpha1]
        resources: [challengetemplates, challengeinstances, challengesets, lifecyclepolicies]
        operations: [CREATE, UPDATE]
        scope: "*"
    # Nor is the removal of a finalizer from what is being deleted.
    matchConditions:
      - name: is-more-than-a-clean-up
        expression: >-
          oldObject == null || !has(oldObject.metadata.deletionTimestamp)
          || object.spec != oldObject.spec
          || (has(object.metadata.annotations) && 'kimo.io/request' in object.metadata.annotations)
          || object.metadata.?annotations[?'kimo.io/author'].orValue('')
          != oldObject.metadata.?annotations[?'kimo.io/author'].orValue('')
      # Nor is the annotation that the controller keeps for backups.
      - name: is-more-than-a-checkpoint
        expression: >-
          request.userInfo.username != 'system:serviceaccount:kimo-system:kimo-controller'
          || oldObject == null || object.spec != oldObject.spec
  - name: marks.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /mark
    rules:
      - apiGroups: [""]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: [""]
        resources: [configmaps, configmaps/status, configmaps/finalize]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: ["apps"]
        resources: [deployments, deployments/status, deployments/finalize]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: ["apps"]
        resources: [replicasets, replicasets/status, replicasets/finalize]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: ["example.org"]
        resources: [previews, previews/status, previews/finalize]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
    matchConditions:
      - name: touches-a-mark
        expression: >-
          ['kimo.io/ttl', 'kimo.io/expires-at', 'kimo.io/lifetime', 'kimo.io/receipts', 'kimo.io/request'].exists(key,
          object.metadata.?annotations[?key].orValue('-')
          != (oldObject == null ? '-' : oldObject.metadata.?annotations[?key].orValue('-')))
      # A Deployment copies its annotations to its ReplicaSets, and must roll out without KIMO.
      - name: is-not-inherited
        expression: >-
          !['system:serviceaccount:kube-system:', 'system:kube-', 'system:node:', 'system:apiserver'].exists(start, request.userInfo.username.startsWith(start))
          || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
  - name: defaults.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /mark
    rules:
      - apiGroups: [""]
        resources: [namespaces]
        apiVersions: ["*"]
        operations: [CREATE]
        scope: "*"
      - apiGroups: [""]
        resources: [configmaps]
        apiVersions: ["*"]
        operations: [CREATE]
        scope: "*"
      - apiGroups: ["apps"]
        resources: [deployments]
        apiVersions: ["*"]
        operations: [CREATE]
        scope: "*"
      - apiGroups: ["apps"]
        resources: [replicasets]
        apiVersions: ["*"]
        operations: [CREATE]
        scope: "*"
      - apiGroups: ["example.org"]
        resources: [previews]
        apiVersions: ["*"]
        operations: [CREATE]
        scope: "*"
    matchConditions:
      - name: has-no-mark
        expression: >-
          !['kimo.io/ttl', 'kimo.io/expires-at', 'kimo.io/lifetime', 'kimo.io/receipts', 'kimo.io/request'].exists(key, object.metadata.?annotations[?key].hasValue())
      - name: is-by-neither-kubernetes-nor-kimo
        expression: >-
          !['system:serviceaccount:kube-system:', 'system:kube-', 'system:node:', 'system:apiserver'].exists(start, request.userInfo.username.startsWith(start))
          && !request.userInfo.username.startsWith('system:serviceaccount:kimo-system:')
---
# Source: kimo/templates/webhook/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kimo
  labels:
    app.kubernetes.io/part-of: kimo
webhooks:
  - name: validate.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    # A policy in Warn mode leaves an Event.
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /validate
    # Status writes and deletions are not matched, so instances end on time with no webhook.
    rules:
      - apiGroups: [kimo.kimo.io]
        apiVersions: [v1alpha1]
        resources: [challengetemplates, challengeinstances, challengesets, lifecyclepolicies]
        operations: [CREATE, UPDATE]
        scope: "*"
    # Nor is the removal of a finalizer from what is being deleted.
    matchConditions:
      - name: is-more-than-a-clean-up
        expression: >-
          oldObject == null || !has(oldObject.metadata.deletionTimestamp)
          || object.spec != oldObject.spec
          || (has(object.metadata.annotations) && 'kimo.io/request' in object.metadata.annotations)
          || object.metadata.?annotations[?'kimo.io/author'].orValue('')
          != oldObject.metadata.?annotations[?'kimo.io/author'].orValue('')
      # Nor is the annotation that the controller keeps for backups.
      - name: is-more-than-a-checkpoint
        expression: >-
          request.userInfo.username != 'system:serviceaccount:kimo-system:kimo-controller'
          || oldObject == null || object.spec != oldObject.spec
