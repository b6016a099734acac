{{- with (.Values.expiry).kinds }}
{{- range $account, $verbs := dict "kimo-controller" "get, list, watch, delete" "kimo-webhook" "list" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $account }}-expiry
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  {{- range $.Values.expiry.kinds }}
  {{- $parts := splitn "." 2 . }}
  - apiGroups: [{{ $parts._1 | default "" | quote }}]
    resources: [{{ $parts._0 }}]
    verbs: [{{ $verbs }}]
  {{- end }}
  {{- if eq $account "kimo-webhook" }}
  # To ask whether whoever sets a mark may delete the object.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
{{- include "kimo.binding" (dict "root" $ "account" $account "role" (print $account "-expiry")) }}
{{- end }}
---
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
{{- include "kimo.binding" (dict "root" $ "account" "kimo-webhook" "role" "kimo-webhook-expiry-key" "namespaces" (list $.Release.Namespace)) }}
{{- end }}
