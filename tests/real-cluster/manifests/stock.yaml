apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: nginx
spec:
  container:
    image: ROOT_IMAGE
    security: {profile: docker}
    ports: [{containerPort: 80, expose: true}]
---
# A shell as the user ctf, from which only a setuid program can read the flag.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: socat
spec:
  flag: {perTeam: true, file: /flag, mode: "0400"}
  container:
    image: ROOT_IMAGE
    security: {profile: docker}
    command: [socat, "TCP-LISTEN:1337,fork,reuseaddr", "EXEC:/bin/sh,su=ctf,stderr"]
    ports: [{containerPort: 1337, expose: true, via: nodePort}]
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: named
spec:
  container:
    image: NAMED_IMAGE
    security: {profile: docker}
    command: [socat, "UDP4-RECVFROM:53,fork", "SYSTEM:read line; id -un"]
    ports: [{containerPort: 53, protocol: UDP, expose: true, via: nodePort}]
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: unmended
spec:
  container:
    image: NAMED_IMAGE
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: jail
spec:
  container:
    image: ROOT_IMAGE
    security: {profile: jail}
    command:
      - unshare
      - --mount
      - sh
      - -ec
      - |
        mkdir /jail && mount -t tmpfs jail /jail && cd /jail
        mkdir old && cp /bin/busybox . && echo jailed >index.html
        pivot_root . old
        exec /busybox httpd -f -p 1337 -h /
    ports: [{containerPort: 1337, expose: true}]
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: proc-jail
spec:
  container:
    image: ROOT_IMAGE
    security: {profile: privileged}
    # As nsjail does: a new /proc in a user namespace, which takes a /proc with nothing masked.
    command: [unshare, -Urpf, --mount-proc, sh, -ec, "echo jailed >/tmp/index.html; exec httpd -f -p 1337 -h /tmp"]
    ports: [{containerPort: 1337, expose: true}]
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: tls
spec:
  container:
    image: BUSYBOX_IMAGE
    command: [sh, -ec, "echo answered >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
    ports: [{containerPort: 8080, expose: true, via: tls}]
