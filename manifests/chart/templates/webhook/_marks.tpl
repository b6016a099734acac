{{/* The webhooks for expiry.kinds. They are apart so that a dead KIMO blocks only writes to a mark. */}}
{{- define "kimo.markWebhooks" }}
  {{- $keys := "['kimo.io/ttl', 'kimo.io/expires-at', 'kimo.io/lifetime', 'kimo.io/receipts', 'kimo.io/request']" }}
  {{- $kubernetes := "['system:serviceaccount:kube-system:', 'system:kube-', 'system:node:', 'system:apiserver']" }}
  {{- $isByKubernetes := print $kubernetes ".exists(start, request.userInfo.username.startsWith(start))" }}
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
      {{- $parts := splitn "." 2 . }}
      - apiGroups: [{{ $parts._1 | default "" | quote }}]
        {{- /* Built-in kinds let these subresources write annotations too. */}}
        resources: [{{ $parts._0 }}{{ if eq $name "marks" }}, {{ $parts._0 }}/status, {{ $parts._0 }}/finalize{{ end }}]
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
      # A Deployment copies its annotations to its ReplicaSets, and must roll out without KIMO.
      - name: is-not-inherited
        expression: >-
          !{{ $isByKubernetes }}
          || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      {{- else }}
      - name: has-no-mark
        expression: >-
          !{{ $keys }}.exists(key, object.metadata.?annotations[?key].hasValue())
      - name: is-by-neither-kubernetes-nor-kimo
        expression: >-
          !{{ $isByKubernetes }}
          && !request.userInfo.username.startsWith('system:serviceaccount:{{ $.Release.Namespace }}:')
      {{- end }}
  {{- end }}
{{- end }}
