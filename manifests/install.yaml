# What KIMO needs in a cluster besides its CRDs: accounts, their rights, and admission.
apiVersion: v1
kind: Namespace
metadata:
  name: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-controller
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-controller
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets, lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [get, list, watch, delete]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates/status, challengeinstances/status, challengesets/status]
    verbs: [patch]
  # Lets a child hold up the foreground deletion of its instance.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances/finalizers]
    verbs: [update]
  # Children are created and deleted, never changed.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, delete]
  # For one that `--cascade=orphan` has cut loose from its Deployment.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, delete]
  # To read receivers, and to see a flag Secret come and go. Outside its own namespace the
  # controller asks for metadata alone, but RBAC has no verb for that.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-controller
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-controller
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: kimo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-controller
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # Undelivered backend events.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
  # To elect a leader. RBAC cannot hold a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-controller
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-controller
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: kimo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-webhook
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-webhook
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets, lifecyclepolicies]
    verbs: [get, list, watch]
  # To warn that a new instance will have to wait.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-webhook
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-webhook
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: kimo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-api
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates]
    verbs: [get, list, watch]
  # For deadlines and a team's limit.
  - apiGroups: [kimo.kimo.io]
    resources: [challengesets, lifecyclepolicies]
    verbs: [list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-api
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-api
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: kimo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-api
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # One for each proof of work that has been used, until its puzzle expires.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, delete, deletecollection]
  # The receiver of `webhooks/configure`. With a name here, only an apply can create it.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kimo-api-receiver]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-api
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-api
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: kimo-system
---
# What RBAC cannot say. A Secret of another type could be filled with another account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kimo-confinement
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: [v1]
        resources: [secrets, leases]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: is-the-api
      expression: request.userInfo.username == 'system:serviceaccount:kimo-system:kimo-api'
  validations:
    - expression: request.resource.resource != 'secrets' || object.type == 'Opaque'
      message: this account may create only Opaque Secrets
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'leases'
        || (object == null ? oldObject : object).metadata.name.startsWith('kimo-pow-')
      message: this account may touch only the Leases of proofs of work
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kimo-confinement
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  policyName: kimo-confinement
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kimo-system
---
apiVersion: v1
kind: Service
metadata:
  name: kimo-webhook
  namespace: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  selector:
    app.kubernetes.io/name: kimo-webhook
  ports:
    - name: https
      port: 443
      targetPort: 8443
---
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
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        name: kimo-webhook
        namespace: kimo-system
        path: /mutate
    # Status writes and deletions are not matched, so instances end on time with no webhook.
    rules:
      - apiGroups: [kimo.kimo.io]
        apiVersions: [v1alpha1]
        resources: [challengetemplates, challengeinstances, challengesets, lifecyclepolicies]
        operations: [CREATE, UPDATE]
    # Nor is the removal of a finalizer from what is being deleted.
    matchConditions:
      - name: is-more-than-a-clean-up
        expression: >-
          oldObject == null || !has(oldObject.metadata.deletionTimestamp)
          || object.spec != oldObject.spec
          || (has(object.metadata.annotations) && 'kimo.io/request' in object.metadata.annotations)
---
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
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service:
        name: kimo-webhook
        namespace: kimo-system
        path: /validate
    # Status writes and deletions are not matched, so instances end on time with no webhook.
    rules:
      - apiGroups: [kimo.kimo.io]
        apiVersions: [v1alpha1]
        resources: [challengetemplates, challengeinstances, challengesets, lifecyclepolicies]
        operations: [CREATE, UPDATE]
    # Nor is the removal of a finalizer from what is being deleted.
    matchConditions:
      - name: is-more-than-a-clean-up
        expression: >-
          oldObject == null || !has(oldObject.metadata.deletionTimestamp)
          || object.spec != oldObject.spec
          || (has(object.metadata.annotations) && 'kimo.io/request' in object.metadata.annotations)
