{{/* The flags that the controller and the webhook share, as a JSON list. */}}
{{- define "kimo.scopeArgs" }}
{{- $args := list }}
{{- with .Values.namespaces }}
{{- $args = append $args (print "--namespaces=" (join "," .)) }}
{{- end }}
{{- with (.Values.expiry).kinds }}
{{- if $.Values.namespaces }}
{{- fail "expiry.kinds takes rights in every namespace, so it cannot go with namespaces" }}
{{- end }}
{{- $args = append $args (print "--expiry-kinds=" (join "," .)) }}
{{- end }}
{{- toJson $args }}
{{- end }}
