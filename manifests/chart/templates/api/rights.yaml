{{- if .Values.api.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-api
  namespace: {{ .Release.Namespace | quote }}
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
  # For deadlines and a team's limit.
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
{{- include "kimo.binding" (dict "root" . "account" "kimo-api" "role" "kimo-api") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-api
  namespace: {{ .Release.Namespace | quote }}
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
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-api
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api-flags
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # To verify flags. It is bound only in the namespace that the API serves.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api-instances
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # It is bound only in the namespace that the API serves.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets]
    verbs: [get, list, watch]
  # The record of the last write, by which a replica knows that its cache is current.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-api]
    verbs: [get, update]
{{- range list "kimo-api-flags" "kimo-api-instances" }}
{{- include "kimo.binding" (dict "root" $ "account" "kimo-api" "role" . "namespaces" (list $.Values.api.namespace)) }}
{{- end }}
{{- end }}
