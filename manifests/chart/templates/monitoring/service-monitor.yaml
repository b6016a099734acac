{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  name: kimo-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: kimo-metrics
    app.kubernetes.io/part-of: kimo
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: server
    app.kubernetes.io/part-of: kimo
  ports:
    - name: admin
      port: 8081
      targetPort: admin
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kimo
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "kimo.labelsWith" .labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kimo-metrics
  endpoints:
    - port: admin
      interval: {{ .interval }}
      # Each server is a job of its own.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          targetLabel: job
{{- end }}
{{- end }}
