{{/*
The Deployment and the disruption budget of one server. It takes a dict:

  root        the chart's context
  server      controller, webhook or api: its key in the values, and its name after "kimo-"
  adminPort   where it serves probes and metrics
  port        optional: the named port that its Service sends requests to
  args, env   optional: its own arguments and environment
  hostNetwork optional: whether it uses its node's network
  tlsSecret   optional: a Secret to mount at /tls
*/}}
{{- define "kimo.server" -}}
{{- $name := print "kimo-" .server }}
{{- $values := get .root.Values .server }}
{{- $image := .root.Values.image -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: {{ $name }}
    app.kubernetes.io/part-of: kimo
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network, one more pod would need one more node. */}}
      maxUnavailable: {{ if .hostNetwork }}1{{ else }}0{{ end }}
      maxSurge: {{ if .hostNetwork }}0{{ else }}1{{ end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
        app.kubernetes.io/component: server
        app.kubernetes.io/part-of: kimo
        {{- with $values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The Service kimo-api would otherwise add KIMO_API_* to the environment.
      enableServiceLinks: false
      {{- if .hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # The user is the image's, or on OpenShift the one that the cluster assigns.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: {{ .server }}
          image: {{ print $image.repository ":" ($image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          command: [/{{ $name }}]
          {{- with concat (.args | default list) ($values.extraArgs | default list) }}
          args: {{- toYaml . | nindent 12 }}
          {{- end }}
          env:
            - name: KIMO_SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  # The default, but without it a first server-side apply meets a conflict.
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: KIMO_LOG_FORMAT
              value: {{ .root.Values.logFormat }}
            {{- with concat (.env | default list) ($values.extraEnv | default list) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: admin
              containerPort: {{ .adminPort }}
            {{- with .port }}
            - name: {{ .name }}
              containerPort: {{ .number }}
            {{- end }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if .port }}
          # Requests keep coming until every proxy has dropped this pod's endpoint.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- end }}
          {{- with $values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with .tlsSecret }}
          volumeMounts:
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: {{ . }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # A preference, so that one node will do. Zones are left out: the scheduler does not
        # spread at all over nodes that lack one of the keys.
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: {{ $name }}
        {{- end }}
      {{- with .root.Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  maxUnavailable: 1
  # A pod that serves nobody must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
{{- end }}
