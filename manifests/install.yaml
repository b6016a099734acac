# KIMO without its CRDs, so that deleting this loses no instance. Rendered from manifests/chart:
# edit that, and run `UPDATE_MANIFESTS=1 cargo test --workspace drift`.
apiVersion: v1
kind: Namespace
metadata:
  name: kimo-system
  labels:
    app.kubernetes.io/part-of: kimo
    pod-security.kubernetes.io/enforce: restricted
---
# Source: kimo/templates/controller/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kimo-controller
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  maxUnavailable: 1
  # A pod that serves nobody must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kimo-controller
---
# Source: kimo/templates/webhook/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  maxUnavailable: 1
  # A pod that serves nobody must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kimo-webhook
---
# Source: kimo/templates/controller/rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-controller
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
---
# Source: kimo/templates/webhook/rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
---
# Source: kimo/templates/controller/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-controller
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies/status]
    verbs: [patch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The API server's addresses, which `egress.internet` leaves closed.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # The listeners that routes attach to.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets]
    verbs: [get, list, watch]
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [get, list, watch, delete]
  # To keep an instance's checkpoint, and to renew defaults when a policy comes right after an object.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances, challengetemplates]
    verbs: [patch]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates/status, challengeinstances/status, challengesets/status]
    verbs: [patch]
  # Lets a child hold up the foreground deletion of its instance.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances/finalizers]
    verbs: [update]
  # Children. Those that may be patched are repaired in place, and the others only replaced.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # For one whose Deployment is gone, or is held by someone's finalizer.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, tlsroutes]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [traefik.io]
    resources: [ingressroutetcps]
    verbs: [get, list, watch, create, delete]
  # To see a flag Secret come and go, and to keep each instance's flags.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # To see the ConfigMaps with a template's files come and go. Only their metadata is asked for.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: kimo/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-cluster-reader
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # For `kubectl kimo doctor`.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get]
---
# Source: kimo/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-viewer
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # For `kubectl kimo doctor`.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengeinstances, challengesets]
    verbs: [get, list, watch]
  # `kubectl kimo status NAME` shows an instance's children and Events.
  - apiGroups: [""]
    resources: [pods, services, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, tlsroutes]
    verbs: [list]
  - apiGroups: [traefik.io]
    resources: [ingressroutetcps]
    verbs: [list]
---
# Source: kimo/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-organiser
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # For `kubectl kimo doctor`.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengeinstances, challengesets]
    verbs: [get, list, watch]
  # `kubectl kimo status NAME` shows an instance's children and Events.
  - apiGroups: [""]
    resources: [pods, services, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, tlsroutes]
    verbs: [list]
  - apiGroups: [traefik.io]
    resources: [ingressroutetcps]
    verbs: [list]
  # Whoever can write a template can run a pod in its namespace, and read the Secrets there.
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengeinstances, challengesets]
    verbs: [create, update, patch, delete, deletecollection]
  # Not for a viewer, as a log may hold a flag.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For `kubectl kimo exec`. kubectl reads the pod first, and opens its WebSocket with a GET.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # A template can mount any ConfigMap of its namespace, so reading them shows nothing more.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  # Both verbs answer only with what was sent. A patch or a deletion can answer with the stored data.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update]
---
# Source: kimo/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-administrator
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # For `kubectl kimo doctor`.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get]
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengeinstances, challengesets]
    verbs: [get, list, watch]
  # `kubectl kimo status NAME` shows an instance's children and Events.
  - apiGroups: [""]
    resources: [pods, services, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, tlsroutes]
    verbs: [list]
  - apiGroups: [traefik.io]
    resources: [ingressroutetcps]
    verbs: [list]
  # Whoever can write a template can run a pod in its namespace, and read the Secrets there.
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengeinstances, challengesets]
    verbs: [create, update, patch, delete, deletecollection]
  # Not for a viewer, as a log may hold a flag.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [create, update, patch, delete, deletecollection]
---
# Source: kimo/templates/webhook/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-webhook
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  - apiGroups: [kimo.kimo.io]
    resources: [challengetemplates, challengesets]
    verbs: [get, list, watch]
  # For what a policy in Warn mode lets pass.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To warn that a new instance will have to wait, or that old ones break a new policy.
  - apiGroups: [kimo.kimo.io]
    resources: [challengeinstances]
    verbs: [list, watch]
  - apiGroups: [kimo.kimo.io]
    resources: [lifecyclepolicies]
    verbs: [get, list, watch]
  # Policies select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To keep the caBundle of both right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [kimo]
    verbs: [get, list, watch, patch]
---
# Source: kimo/templates/controller/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-controller
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-controller
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: "kimo-system"
---
# Source: kimo/templates/webhook/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-webhook
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kimo-webhook
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: "kimo-system"
---
# Source: kimo/templates/controller/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-controller
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # The receivers of backend events.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  # Undelivered backend events.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
  # To elect a leader. RBAC cannot hold a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kimo-controller]
    verbs: [get, update]
---
# Source: kimo/templates/webhook/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  # The certificates that all replicas share. With a name here, only an apply can create it.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kimo-webhook-tls]
    verbs: [get, list, watch, create, patch, update]
---
# Source: kimo/templates/controller/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-controller
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-controller
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: "kimo-system"
---
# Source: kimo/templates/webhook/rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-webhook
subjects:
  - kind: ServiceAccount
    name: kimo-webhook
    namespace: "kimo-system"
---
# Source: kimo/templates/webhook/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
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
---
# Source: kimo/templates/controller/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kimo-controller
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/name: kimo-controller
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
      app.kubernetes.io/name: kimo-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kimo-controller
        app.kubernetes.io/component: server
        app.kubernetes.io/part-of: kimo
    spec:
      serviceAccountName: kimo-controller
      # The Service kimo-api would otherwise add KIMO_API_* to the environment.
      enableServiceLinks: false
      # The user is the image's, or on OpenShift the one that the cluster assigns.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "localhost/kimo:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/kimo-controller]
          env:
            - name: KIMO_SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  # The default, but without it a first server-side apply meets a conflict.
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: KIMO_LOG_FORMAT
              value: json
          ports:
            - name: admin
              containerPort: 8081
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
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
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
              app.kubernetes.io/name: kimo-controller
---
# Source: kimo/templates/webhook/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kimo-webhook
  namespace: "kimo-system"
  labels:
    app.kubernetes.io/name: kimo-webhook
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
      app.kubernetes.io/name: kimo-webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kimo-webhook
        app.kubernetes.io/component: server
        app.kubernetes.io/part-of: kimo
    spec:
      serviceAccountName: kimo-webhook
      # The Service kimo-api would otherwise add KIMO_API_* to the environment.
      enableServiceLinks: false
      # The user is the image's, or on OpenShift the one that the cluster assigns.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: webhook
          image: "localhost/kimo:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/kimo-webhook]
          args:
            - --listen=0.0.0.0:10250
          env:
            - name: KIMO_SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  # The default, but without it a first server-side apply meets a conflict.
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: KIMO_LOG_FORMAT
              value: json
          ports:
            - name: admin
              containerPort: 8082
            - name: https
              containerPort: 10250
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
              app.kubernetes.io/name: kimo-webhook
---
# Source: kimo/templates/webhook/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kimo
  labels:
    app.kubernetes.io/part-of: kimo
webhooks:
  - name: mutate.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    # A policy in Warn mode leaves an Event.
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /mutate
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
          request.userInfo.username != 'system:serviceaccount:kimo-system:kimo-controller'
          || oldObject == null || object.spec != oldObject.spec
---
# Source: kimo/templates/webhook/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kimo
  labels:
    app.kubernetes.io/part-of: kimo
webhooks:
  - name: validate.kimo.kimo.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    # A policy in Warn mode leaves an Event.
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    clientConfig:
      service:
        name: kimo-webhook
        namespace: "kimo-system"
        path: /validate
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
          request.userInfo.username != 'system:serviceaccount:kimo-system:kimo-controller'
          || oldObject == null || object.spec != oldObject.spec
---
# Source: kimo/templates/flow-schema.yaml
# Service accounts share the level `workload-low`, where a deadline would queue behind launches.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: kimo-deadlines
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  priorityLevelConfiguration:
    name: workload-high
  matchingPrecedence: 1000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: kimo-controller
            namespace: "kimo-system"
      resourceRules:
        - apiGroups: [kimo.kimo.io]
          resources: ["*"]
          verbs: [get, list, patch, delete]
          namespaces: ["*"]
        # The leader's Lease, and the ledgers of events.
        - apiGroups: ["", coordination.k8s.io]
          resources: [configmaps, leases]
          verbs: ["*"]
          namespaces: ["kimo-system"]
---
# Source: kimo/templates/confinement.yaml
# What RBAC cannot say. A Secret of another type could be filled with another account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kimo-confinement
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  # Defaults are spelt out, or a server-side apply after a client-side one would meet a conflict.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: [v1]
        resources: [secrets, leases]
        operations: [CREATE, DELETE]
        scope: "*"
  matchConditions:
    - name: is-the-api-or-the-webhook
      expression: >-
        request.userInfo.username in [
          'system:serviceaccount:kimo-system:kimo-api',
          'system:serviceaccount:kimo-system:kimo-webhook'
        ]
  variables:
    - name: isTheApi
      expression: request.userInfo.username.endsWith(':kimo-api')
  validations:
    - expression: >-
        request.resource.resource != 'secrets' || !variables.isTheApi || object.type == 'Opaque'
      message: this account may create only Opaque Secrets
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'secrets' || variables.isTheApi
        || object.type in ['Opaque', 'kubernetes.io/tls']
      message: this account may create only Opaque and TLS Secrets
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'leases'
        || (object == null ? oldObject : object).metadata.name.startsWith('kimo-pow-')
        || (object != null && object.metadata.name == 'kimo-api')
      message: this account may touch only the Leases of proofs of work and of the last write
      reason: Forbidden
---
# Source: kimo/templates/confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kimo-confinement
  labels:
    app.kubernetes.io/part-of: kimo
spec:
  policyName: kimo-confinement
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
