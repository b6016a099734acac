{{- if .Values.monitoring.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kimo
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kimo.labelsWith" .Values.monitoring.prometheusRule.labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
