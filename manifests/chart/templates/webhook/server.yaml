{{- $webhook := .Values.webhook }}
{{- /* A private GKE cluster reaches its pods only at 443 and 10250. On the host, the kubelet has 10250. */}}
{{- $port := $webhook.port | default (ternary 10270 10250 (eq true $webhook.hostNetwork)) | int }}
{{- $adminPort := ternary (add1 $port) 8082 (eq true $webhook.hostNetwork) }}
{{- $args := list (print "--listen=0.0.0.0:" $port) }}
{{- if $webhook.hostNetwork }}
{{- $args = append $args (print "--admin-listen=0.0.0.0:" $adminPort) }}
{{- end }}
{{- $args = concat $args (include "kimo.scopeArgs" . | fromJsonArray) }}
{{- $server := dict "root" . "server" "webhook" "adminPort" $adminPort "hostNetwork" $webhook.hostNetwork }}
{{- $_ := set $server "port" (dict "name" "https" "number" $port) }}
{{- if .Values.certManager.enabled }}
{{- $args = concat $args (list "--tls-cert=/tls/tls.crt" "--tls-key=/tls/tls.key") }}
{{- $_ = set $server "tlsSecret" "kimo-webhook-cert" }}
{{- else if $webhook.certLifetime }}
{{- $args = append $args (print "--cert-lifetime=" $webhook.certLifetime) }}
{{- end }}
{{- include "kimo.server" (set $server "args" $args) }}
