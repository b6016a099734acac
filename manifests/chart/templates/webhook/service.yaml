apiVersion: v1
kind: Service
metadata:
  name: kimo-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  selector:
    app.kubernetes.io/name: kimo-webhook
  ports:
    - name: https
      port: 443
      # By name, so that old and new pods both get requests while the port changes.
      targetPort: https
