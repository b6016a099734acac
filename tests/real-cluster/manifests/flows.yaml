# Every container listens on 8000, 8080 and 9000.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: closed
spec:
  container:
    image: ROOT_IMAGE
    security: {runAsUser: 1000}
    command: [sh, -ec, "httpd -p 9000 -h /tmp; httpd -p 8000 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
    ports: [{containerPort: 8080, expose: true}, {containerPort: 8000, expose: true, via: http}]
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: online
spec:
  container:
    image: ROOT_IMAGE
    security: {runAsUser: 1000}
    command: [sh, -ec, "httpd -p 9000 -h /tmp; httpd -p 8000 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
  egress: {internet: true}
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: peering
spec:
  container:
    image: ROOT_IMAGE
    security: {runAsUser: 1000}
    command: [sh, -ec, "httpd -p 9000 -h /tmp; httpd -p 8000 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
  egress: {peers: [{podLabels: {app: backend}, ports: [8080]}, {namespace: kimo-suite, ports: [8000]}, {cidr: 10.0.0.0/8, ports: [8000]}]}
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: several
spec:
  container:
    image: ROOT_IMAGE
    security: {runAsUser: 1000}
    command: [sh, -ec, "httpd -p 9000 -h /tmp; httpd -p 8000 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
  services:
    - name: db
      image: ROOT_IMAGE
      security: {runAsUser: 1000}
      command: [sh, -ec, "httpd -p 9000 -h /tmp; httpd -p 8000 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
      readiness: {port: 8080}
