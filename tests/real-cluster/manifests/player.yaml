# A player's machine, for what busybox cannot send.
apiVersion: v1
kind: Pod
metadata:
  name: player
  labels: {app: player}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: player
      image: NAMED_IMAGE
      command: [sleep, "600"]
