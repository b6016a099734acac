{{/* The webhooks for expiry.kinds. They are apart so that a dead KIMO blocks only writes to a mark. */}}
{{- define "kimo.markWebhooks" }}
  {{- $keys := "['kimo.io/ttl', 'kimo.io/expires-at', 'kimo.io/lifetime', 'kimo.io/request']" }}
  {{- range $name := list "marks" "defaults" }}
  - name: {{ $name }}.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: {{ if eq $name "marks" }}Fail{{ else }}Ignore{{ end }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ if eq $name "marks" }}10{{ else }}3{{ end }}
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: kimo-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /mark
    rules:
      {{- range $.Values.expiry.kinds }}
      - {{ include "kimo.groupAndResource" . | indent 8 | trim }}
        apiVersions: ["*"]
        operations: [CREATE{{ if eq $name "marks" }}, UPDATE{{ end }}]
        scope: "*"
      {{- end }}
    matchConditions:
      {{- if eq $name "marks" }}
      - name: touches-a-mark
        expression: >-
          {{ $keys }}.exists(key,
          object.metadata.?annotations[?key].orValue('-')
          != (oldObject == null ? '-' : oldObject.metadata.?annotations[?key].orValue('-')))
      # A Deployment copies its annotations to each new ReplicaSet, and must roll out without KIMO.
      - name: is-not-inherited
        expression: >-
          oldObject != null || !request.userInfo.username.startsWith('system:')
          || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      {{- else }}
      - name: has-no-mark
        expression: >-
          !{{ $keys }}.exists(key, object.metadata.?annotations[?key].hasValue())
      - name: is-not-by-kubernetes
        expression: >-
          !['system:serviceaccount:kube-system:', 'system:kube-', 'system:node:', 'system:apiserver']
          .exists(start, request.userInfo.username.startsWith(start))
      {{- end }}
  {{- end }}
{{- end }}
