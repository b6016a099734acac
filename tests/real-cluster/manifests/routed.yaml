apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: routed
spec:
  container:
    image: BUSYBOX_IMAGE
    command: [sh, -ec, "touch /tmp/index.html; httpd -p 1337 -h /tmp; exec httpd -f -p 8080 -h /tmp"]
    ports: [{containerPort: 8080, expose: true, via: http}, {containerPort: 1337, expose: true, via: tls}]
