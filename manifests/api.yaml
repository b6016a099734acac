# The REST API for the namespace `default`, beside install.yaml. It needs the Secret kimo-api-key.
# Rendered from manifests/chart: edit that, and run `UPDATE_MANIFESTS=1 cargo test --workspace drift`.
---
# Source: kimo/templates/api/rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # For deadlines and a team's limit.
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api-flags
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # To verify flags. It is bound only in the namespace that the API serves.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-api-instances
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # It is bound only in the namespace that the API serves.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets]
    verbs: [get, list, watch]
  # The record of the last write, by which a replica knows that its cache is current.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-api]
    verbs: [get, update]
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-api
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-api
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: "kimo-system"
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # One for each proof of work that has been used, until its puzzle expires.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, delete, deletecollection]
  # The receiver of `webhooks/configure`. With a name here, only an apply can create it.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kimo-api-receiver]
    verbs: [create, patch]
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-api
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: "kimo-system"
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-api-flags
  namespace: "default"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-api-flags
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: "kimo-system"
---
# Source: kimo/templates/api/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-api-instances
  namespace: "default"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-api-instances
subjects:
  - kind: ServiceAccount
    name: kimo-api
    namespace: "kimo-system"
---
# Source: kimo/templates/api/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  maxUnavailable: 1
  # A pod that serves nobody must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kimo-api
---
# Source: kimo/templates/api/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  selector:
    app.kubernetes.io/name: kimo-api
  ports:
    - name: http
      port: 80
      targetPort: 8080
---
# Source: kimo/templates/api/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kimo-api
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/name: kimo-api
    app.kubernetes.io/part-of: kimo
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kimo-api
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kimo-api
        app.kubernetes.io/component: server
        app.kubernetes.io/part-of: kimo
    spec:
      serviceAccountName: kimo-api
      # The Service kimo-api would otherwise add KIMO_API_* to the environment.
      enableServiceLinks: false
      # The user is the image's, or on OpenShift the one that the cluster assigns.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: api
          image: "localhost/kimo:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/kimo-api]
          args:
            - --namespace=default
          env:
            - name: KIMO_SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  # The default, but without it a first server-side apply meets a conflict.
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: KIMO_LOG_FORMAT
              value: json
            - name: KIMO_API_KEY
              valueFrom:
                secretKeyRef:
                  key: key
                  name: kimo-api-key
            - name: KIMO_API_KEY_PREVIOUS
              valueFrom:
                secretKeyRef:
                  key: previous-key
                  name: kimo-api-key
                  optional: true
          ports:
            - name: admin
              containerPort: 8083
            - name: http
              containerPort: 8080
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
          # Requests keep coming until every proxy has dropped this pod's endpoint.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        # A preference, so that one node will do. Zones are left out: the scheduler does not
        # spread at all over nodes that lack one of the keys.
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kimo-api
