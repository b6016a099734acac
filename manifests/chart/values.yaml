# docs/reference/chart-values.md describes each value, and values.schema.json refuses any other.

image:
  # A released chart names its own image. In a checkout, build one, push it, and name it here.
  repository: localhost/kimo
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

logFormat: json

# The namespaces that KIMO serves. It gets no rights in others. Empty means all.
namespaces: []

# Each container of an instance then requests all the disk that it may use.
gkeAutopilot: false

# Lifetimes for other kinds. See docs/tasks/other-kinds.md.
expiry:
  # Such as [namespaces, deployments.apps]. KIMO may then delete any object of these kinds.
  kinds: []

crds:
  # They outlive an uninstall, and so do all instances.
  enabled: true

# How players reach instances. See docs/tasks/networking.md.
network:
  domain: ""
  # NAMESPACE/NAME. With it, leave ingressClass and tlsSecret empty.
  gateway: ""
  ingressClass: ""
  traefikClass: ""
  tlsSecret: ""
  routeAnnotations: {}
  # 0 means 443.
  httpsPort: 0
  tlsPort: 0
  nodeAddress: ""
  clusterRanges: []
  ingressRanges: []
  clusterIPs: false

# No server has a memory limit, as its caches grow with the number of instances.
controller:
  replicas: 2
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

webhook:
  # How long a certificate lasts, such as 720h. Empty leaves it to the webhook or to cert-manager.
  certLifetime: ""
  # 0 means 10250, or with hostNetwork 10270.
  port: 0
  hostNetwork: false
  replicas: 2
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

api:
  enabled: false
  # A Secret in the release's namespace, with `key` and, during a rotation, `previous-key`.
  existingSecret: ""
  # The namespace of the templates and instances that it serves.
  namespace: default
  replicas: 2
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

certManager:
  # Leaves the webhook's certificate and each caBundle to cert-manager.
  enabled: false
  # Empty means a CA of the chart's own. Another issuer must fill in `ca.crt`.
  issuerRef: {}

# The labels are for whatever selects these objects: Prometheus, or Grafana's sidecar.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
