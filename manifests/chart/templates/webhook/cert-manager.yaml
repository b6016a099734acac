{{- if .Values.certManager.enabled }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kimo-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kimo-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  isCA: true
  commonName: kimo-ca
  secretName: kimo-ca
  duration: 87600h
  # With the same key, the caBundle fits both the old and the new certificate of a renewal.
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: kimo-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kimo-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  ca:
    secretName: kimo-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kimo-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  secretName: kimo-webhook-cert
  dnsNames:
    - kimo-webhook.{{ .Release.Namespace }}.svc
  {{- with .Values.webhook.certLifetime }}
  {{- if contains "d" . }}
  {{- fail "with cert-manager, webhook.certLifetime cannot have days; write hours, such as 720h for 30d" }}
  {{- end }}
  {{- if lt (dateModify . (toDate "2006" "2000") | unixEpoch | int64) (dateModify "1h" (toDate "2006" "2000") | unixEpoch | int64) }}
  {{- fail "with cert-manager, webhook.certLifetime must be at least 1h" }}
  {{- end }}
  duration: {{ . }}
  {{- end }}
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef: {{- .Values.certManager.issuerRef | default (dict "name" "kimo-ca") | toYaml | nindent 4 }}
{{- end }}
