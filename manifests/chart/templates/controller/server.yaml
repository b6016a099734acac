{{- $args := include "kimo.scopeArgs" . | fromJsonArray }}
{{- if .Values.gkeAutopilot }}
{{- $args = append $args "--gke-autopilot" }}
{{- end }}
{{- range $name, $value := .Values.network }}
{{- if eq $name "routeAnnotations" }}
{{- range $key, $text := $value }}
{{- $args = append $args (printf "--route-annotation=%s=%s" $key $text) }}
{{- end }}
{{- else if eq $name "clusterIPs" }}
{{- $args = concat $args (ternary (list "--cluster-ips") list $value) }}
{{- else if $value }}
{{- /* Each of the other values is the flag of the same name. */}}
{{- $args = append $args (printf "--%s=%s" (kebabcase $name) (join "," $value)) }}
{{- end }}
{{- end }}
{{- include "kimo.server" (dict "root" . "server" "controller" "adminPort" 8081 "args" $args) }}
