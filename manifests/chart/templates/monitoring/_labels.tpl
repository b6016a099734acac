{{/* KIMO's own label, and those that it is given. */}}
{{- define "kimo.labelsWith" -}}
{{ merge (dict "app.kubernetes.io/part-of" "kimo") (. | default dict) | toYaml }}
{{- end }}
