# A scoring backend in miniature: it keeps the events that it is sent. The suite also makes its
# requests from this pod, since the machine that runs it may have no route to any Service.
apiVersion: v1
kind: Pod
metadata:
  name: backend
  labels: {app: backend}
spec:
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: backend
      image: BUSYBOX_IMAGE
      command:
        - sh
        - -ec
        - |
          mkdir /tmp/cgi-bin
          cat >/tmp/cgi-bin/events <<'END'
          #!/bin/sh
          printf '%s\n' "$(head -c "$CONTENT_LENGTH")" >>/tmp/events
          printf 'Content-Type: text/plain\r\n\r\n'
          END
          chmod +x /tmp/cgi-bin/events
          exec httpd -f -p 8080 -h /tmp
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 1
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts: [{name: tmp, mountPath: /tmp}]
  volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: backend
spec:
  selector: {app: backend}
  ports: [{port: 8080}]
