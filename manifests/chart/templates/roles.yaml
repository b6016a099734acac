{{- /* Roles for people. The chart binds none of them. Each holds all that the one before does,
except that an administrator, who is bound cluster-wide, may not exec or write Secrets and ConfigMaps. */}}

{{- define "kimo.rules.cluster-reader" }}
- apiGroups: [kimo.kimo.io]
  resources: [lifecyclepolicies]
  verbs: [get, list, watch]
# Policies select namespaces by their labels.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list]
# For `kubectl kimo doctor`.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kimo-controller]
  verbs: [get]
{{- end }}

{{- define "kimo.rules.viewer" }}
{{- include "kimo.rules.cluster-reader" . }}
- apiGroups: [kimo.kimo.io]
  resources: [challengetemplates, challengeinstances, challengesets]
  verbs: [get, list, watch]
# `kubectl kimo status NAME` shows an instance's children and Events.
- apiGroups: [""]
  resources: [pods, services, events]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses]
  verbs: [list]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, tlsroutes]
  verbs: [list]
- apiGroups: [traefik.io]
  resources: [ingressroutetcps]
  verbs: [list]
{{- end }}

{{- define "kimo.rules.author" }}
{{- include "kimo.rules.viewer" . }}
# Whoever can write a template can run a pod in its namespace, and read the Secrets there.
- apiGroups: [kimo.kimo.io]
  resources: [challengetemplates, challengeinstances, challengesets]
  verbs: [create, update, patch, delete, deletecollection]
# Not for a viewer, as a log may hold a flag.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}

{{- define "kimo.rules.organiser" }}
{{- include "kimo.rules.author" . }}
# For `kubectl kimo exec`. kubectl reads the pod first, and opens its WebSocket with a GET.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
# A template can mount any ConfigMap of its namespace, so reading them shows nothing more.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
# Both verbs answer only with what was sent. A patch or a deletion can answer with the stored data.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update]
{{- end }}

{{- define "kimo.rules.administrator" }}
{{- include "kimo.rules.author" . }}
- apiGroups: [kimo.kimo.io]
  resources: [lifecyclepolicies]
  verbs: [create, update, patch, delete, deletecollection]
{{- end }}

{{- range list "cluster-reader" "viewer" "organiser" "administrator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-{{ . }}
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  {{- include (print "kimo.rules." .) . | trim | nindent 2 }}
{{- end }}
