# Answers with the name of its pod, and is ready for as long as /tmp/healthy exists.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: web
spec:
  ttl: 1h
  container:
    image: BUSYBOX_IMAGE
    command: [sh, -ec, "hostname >/tmp/index.html; touch /tmp/healthy; exec httpd -f -p 8080 -h /tmp"]
    ports: [{name: http, containerPort: 8080, expose: true}]
    readiness: {type: http, path: /healthy}
    unhealthyThreshold: 2
---
# Runs until /tmp/finish exists.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: grader
spec:
  ttl: 1h
  container:
    image: BUSYBOX_IMAGE
    command: [sh, -ec, "until test -e /tmp/finish; do sleep 1; done; echo graded"]
    restartPolicy: Never
---
# No registry but the node's own loopback is asked for this image.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: missing
spec:
  startupTimeout: 45s
  container:
    image: localhost/kimo-missing:1
