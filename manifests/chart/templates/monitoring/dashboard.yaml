{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kimo-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kimo.labelsWith" .Values.monitoring.dashboard.labels | nindent 4 }}
data:
  kimo.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
