{{- $server := dict "root" . "server" "webhook" "adminPort" 8082 }}
{{- $_ := set $server "port" (dict "name" "https" "number" 8443) }}
{{- if .Values.certManager.enabled }}
{{- $_ = set $server "args" (list "--tls-cert=/tls/tls.crt" "--tls-key=/tls/tls.key") }}
{{- $_ = set $server "tlsSecret" "kimo-webhook-cert" }}
{{- else if .Values.webhook.certLifetime }}
{{- $_ = set $server "args" (list (print "--cert-lifetime=" .Values.webhook.certLifetime)) }}
{{- end }}
{{- include "kimo.server" $server }}
