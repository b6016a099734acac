# A TCP challenge with each team's flag in a file. It reads out any note, and checks no name.
# It needs network.nodeAddress in the chart. Launch it with: kubectl kimo launch notes --team alpha
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: notes
spec:
  category: pwn
  difficulty: easy
  points: 100
  ttl: 30m
  flag:
    perTeam: true
    format: ctf{%s}
    file: /flag
  container:
    image: busybox:1.37
    command:
      - sh
      - -ec
      - |
        mkdir -p /tmp/notes
        echo 'Move /flag somewhere safe.' >/tmp/notes/todo
        cat >/tmp/serve <<'END'
        echo 'Which note? There is: todo'
        read -r name && cat "/tmp/notes/$name"
        END
        exec nc -ll -p 1337 -e sh /tmp/serve
    ports:
      # With via: tls, players get a hostname and `ncat --ssl` in place of a port of the nodes.
      - {name: notes, containerPort: 1337, expose: true, via: nodePort}
    resources:
      limits: {cpu: 200m, memory: 64Mi}
    security: {runAsUser: 1000} # the image's own user is root
