{{- define "kimo.rules.kimo-controller-cluster" }}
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
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kimo-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-controller
  labels:
    app.kubernetes.io/part-of: kimo
rules:
  {{- include "kimo.rules.kimo-controller-cluster" . }}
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
{{- include "kimo.serverBindings" (dict "root" . "account" "kimo-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kimo-controller
  namespace: {{ .Release.Namespace | quote }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kimo-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: kimo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kimo-controller
subjects:
  - kind: ServiceAccount
    name: kimo-controller
    namespace: {{ .Release.Namespace | quote }}
