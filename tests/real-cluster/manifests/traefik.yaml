# Traefik, for the Ingresses of the class `suite`, the IngressRouteTCPs and the Gateway among the challenges.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: suite
spec:
  controllerName: traefik.io/gateway-controller
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
spec:
  gatewayClassName: suite
  listeners:
    - {name: http, protocol: HTTP, port: 8000}
    - name: https
      protocol: HTTPS
      port: 9443
      tls: {mode: Terminate, certificateRefs: [{group: "", kind: Secret, name: wildcard}]}
    - name: tls
      protocol: TLS
      port: 9444
      tls: {mode: Terminate, certificateRefs: [{group: "", kind: Secret, name: wildcard}]}
---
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
    resources: [configmaps, namespaces, nodes, secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [get, list, watch]
  - apiGroups: [traefik.io, gateway.networking.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, update]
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
        - --entryPoints.web.address=:8000
        - --entryPoints.gatewayhttps.address=:9443
        - --entryPoints.gatewaytls.address=:9444
        - --providers.kubernetesGateway.namespaces=kimo-suite
        - --providers.kubernetesIngress.namespaces=kimo-suite
        - --providers.kubernetesCRD.namespaces=kimo-suite
        - --log.level=INFO
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
