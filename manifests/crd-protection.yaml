# Refuses the deletion of KIMO's CRDs, which would take every instance along. The kustomization holds
# both, so that `kubectl apply -k` installs the CRDs and `kubectl delete -k` cannot remove them.
#
# That command deletes these two objects as well. Their finalizer keeps them in force, or running it
# a second time would succeed. docs/tasks/install.md says how to remove them and the CRDs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kimo-crd-protection
  labels:
    app.kubernetes.io/part-of: kimo
  annotations:
    # Either tool would wait for the finalizer.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  finalizers: [kimo.io/crd-protection]
spec:
  # Defaults are spelt out, or a server-side apply after a client-side one would meet a conflict.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [DELETE]
        scope: "*"
  matchConditions:
    - name: is-one-of-kimos
      expression: oldObject.metadata.name.endsWith('.kimo.kimo.io')
  validations:
    - expression: oldObject.metadata.?annotations[?'kimo.io/allow-deletion'].orValue('') == 'true'
      message: >-
        this CRD is kept, since every object of its kind would go with it. To remove it on purpose,
        see "Removing the CRDs" in KIMO's docs/tasks/install.md
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kimo-crd-protection
  labels:
    app.kubernetes.io/part-of: kimo
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  finalizers: [kimo.io/crd-protection]
spec:
  policyName: kimo-crd-protection
  validationActions: [Deny]
