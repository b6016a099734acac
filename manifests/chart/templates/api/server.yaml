{{- define "kimo.apiKeys" -}}
{{- $secret := required "api.enabled needs api.existingSecret, a Secret that holds `key`" . -}}
- name: KIMO_API_KEY
  valueFrom:
    secretKeyRef:
      name: {{ quote $secret }}
      key: key
- name: KIMO_API_KEY_PREVIOUS
  valueFrom:
    secretKeyRef:
      name: {{ quote $secret }}
      key: previous-key
      optional: true
{{- end }}

{{- if .Values.api.enabled }}
{{- if and .Values.namespaces (not (has .Values.api.namespace .Values.namespaces)) }}
{{- fail "api.namespace must be one of namespaces" }}
{{- end }}
{{- $server := dict "root" . "server" "api" "adminPort" 8083 }}
{{- $_ := set $server "port" (dict "name" "http" "number" 8080) }}
{{- $_ = set $server "args" (list (print "--namespace=" .Values.api.namespace)) }}
{{- $_ = set $server "env" (include "kimo.apiKeys" .Values.api.existingSecret | fromYamlArray) }}
{{- include "kimo.server" $server }}
---
apiVersion: v1
kind: Service
metadata:
  name: kimo-api
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  selector:
    app.kubernetes.io/name: kimo-api
  ports:
    - name: http
      port: 80
      targetPort: 8080
{{- end }}
