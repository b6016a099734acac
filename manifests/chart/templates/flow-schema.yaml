# Service accounts share the level `workload-low`, where a deadline would queue behind launches.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: kimo-deadlines
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  priorityLevelConfiguration:
    name: workload-high
  matchingPrecedence: 1000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: kimo-controller
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [kimo.kimo.io]
          resources: ["*"]
          verbs: [get, list, patch, delete]
          namespaces: ["*"]
        # The leader's Lease, and the ledgers of events.
        - apiGroups: ["", coordination.k8s.io]
          resources: [configmaps, leases]
          verbs: ["*"]
          namespaces: [{{ .Release.Namespace | quote }}]
