# Traefik, for Ingresses of the class `suite` among the challenges.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: suite
spec:
  controller: traefik.io/ingress-controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: traefik
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kimo-suite-traefik
rules:
  - apiGroups: [""]
    resources: [configmaps, nodes, secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [get, list, watch]
  - apiGroups: [traefik.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kimo-suite-traefik
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kimo-suite-traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: kimo-suite}]
---
apiVersion: v1
kind: Pod
metadata:
  name: traefik
spec:
  serviceAccountName: traefik
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: traefik
      image: TRAEFIK_IMAGE
      args:
        # It would otherwise call its makers.
        - --global.checkNewVersion=false
        - --global.sendAnonymousUsage=false
        - --entryPoints.websecure.address=:8443
        # The `tls` of an Ingress gives Traefik a certificate, but does not make the route use TLS.
        - --entryPoints.websecure.http.tls=true
        - --providers.kubernetesIngress.namespaces=kimo-suite
        - --providers.kubernetesCRD.namespaces=kimo-suite
        - --log.level=INFO
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
