{{- /* No caBundle here: what is not applied is left alone by the next apply or upgrade. */}}
{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: kimo
  labels:
    app.kubernetes.io/part-of: kimo
  {{- if $.Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/kimo-webhook
  {{- end }}
webhooks:
  - name: {{ $verb }}.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    # A policy in Warn mode leaves an Event.
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    {{- if eq $verb "mutate" }}
    reinvocationPolicy: Never
    {{- end }}
    clientConfig:
      service:
        name: kimo-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /{{ $verb }}
    # Status writes and deletions are not matched, so instances end on time with no webhook.
    rules:
      - apiGroups: [kimo.kimo.io]
        apiVersions: [v1alpha1]
        resources: [challengetemplates, challengeinstances, challengesets, lifecyclepolicies]
        operations: [CREATE, UPDATE]
        scope: "*"
    # Nor is the removal of a finalizer from what is being deleted.
    matchConditions:
      - name: is-more-than-a-clean-up
        expression: >-
          oldObject == null || !has(oldObject.metadata.deletionTimestamp)
          || object.spec != oldObject.spec
          || (has(object.metadata.annotations) && 'kimo.io/request' in object.metadata.annotations)
          || object.metadata.?annotations[?'kimo.io/author'].orValue('')
          != oldObject.metadata.?annotations[?'kimo.io/author'].orValue('')
      # Nor is the annotation that the controller keeps for backups.
      - name: is-more-than-a-checkpoint
        expression: >-
          request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:kimo-controller'
          || oldObject == null || object.spec != oldObject.spec
  {{- if and (eq $verb "mutate") ($.Values.expiry).kinds }}
  {{- include "kimo.markWebhooks" $ }}
  {{- end }}
{{- end }}
