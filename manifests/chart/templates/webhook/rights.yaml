{{- define "kimo.rules.kimo-webhook-cluster" }}
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if not .Values.certManager.enabled }}
  # To keep the caBundle of both right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [kimo]
    verbs: [get, list, watch, patch]
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-webhook
  namespace: {{ .Release.Namespace | quote }}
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
    resources: [challengetemplates, challengesets]
    verbs: [get, list, watch]
  # For what a policy in Warn mode lets pass.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To warn that a new instance will have to wait, or that old ones break a new policy.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [list, watch]
  {{- include "kimo.rules.kimo-webhook-cluster" . }}
{{- include "kimo.serverBindings" (dict "root" . "account" "kimo-webhook") }}
{{- if not .Values.certManager.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # The certificates that all replicas share. With a name here, only an apply can create it.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kimo-webhook-tls]
    verbs: [get, list, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-webhook
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
