# What RBAC cannot say. A Secret of another type could be filled with another account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kimo-confinement
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  # Defaults are spelt out, or a server-side apply after a client-side one would meet a conflict.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: [v1]
        resources: [secrets, leases]
        operations: [CREATE, DELETE]
        scope: "*"
  matchConditions:
    - name: is-the-api-or-the-webhook
      expression: >-
        request.userInfo.username in [
          'system:serviceaccount:{{ .Release.Namespace }}:kimo-api',
          'system:serviceaccount:{{ .Release.Namespace }}:kimo-webhook'
        ]
  variables:
    - name: isTheApi
      expression: request.userInfo.username.endsWith(':kimo-api')
  validations:
    - expression: >-
        request.resource.resource != 'secrets' || !variables.isTheApi || object.type == 'Opaque'
      message: this account may create only Opaque Secrets
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'secrets' || variables.isTheApi
        || object.type in ['Opaque', 'kubernetes.io/tls']
      message: this account may create only Opaque and TLS Secrets
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'leases'
        || (object == null ? oldObject : object).metadata.name.startsWith('kimo-pow-')
        || (object != null && object.metadata.name == 'kimo-api')
      message: this account may touch only the Leases of proofs of work and of the last write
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
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
