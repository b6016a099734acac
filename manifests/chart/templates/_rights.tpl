{{/*
Binds a ClusterRole to one of KIMO's accounts. It takes a dict:

  root         the chart's context
  account      the service account
  role         the ClusterRole, which the binding is named after
  namespaces   where it holds; with none, in the whole cluster
  suffix       optional: follows the name of a RoleBinding
*/}}
{{- define "kimo.binding" }}
{{- range .namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $.role }}{{ if . }}{{ $.suffix | default "" }}{{ end }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $.role }}
subjects:
  - kind: ServiceAccount
    name: {{ $.account }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/*
Binds the ClusterRole of the controller or the webhook where KIMO serves. If that is only some
namespaces, the rules in the template "kimo.rules.ACCOUNT-cluster" get a role and a binding of their own.
*/}}
{{- define "kimo.serverBindings" }}
{{- $namespaces := .root.Values.namespaces }}
{{- include "kimo.binding" (dict "root" .root "account" .account "role" .account "namespaces" $namespaces "suffix" "-served") }}
{{- if $namespaces }}
{{- $role := print .account "-cluster" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  {{- include (print "kimo.rules." $role) .root }}
{{- include "kimo.binding" (dict "root" .root "account" .account "role" $role) }}
{{- end }}
{{- end }}
