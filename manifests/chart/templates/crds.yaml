{{- /* Templates, as Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.enabled }}
{{- /* Deleting a CRD deletes every object of its kind, so neither Helm nor Argo CD may. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
