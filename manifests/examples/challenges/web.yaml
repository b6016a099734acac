# A web challenge in two containers, with a flag for each team. Start at /robots.txt.
# It needs network.domain in the chart. Launch it with: kubectl kimo launch robots --team alpha
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: robots
spec:
  category: web
  difficulty: easy
  points: 100
  ttl: 30m
  flag:
    perTeam: true
    format: ctf{%s}
    containers: [editor] # as $FLAG, and not in the container that players reach
  volumes:
    - {name: site, sizeLimit: 1Mi}
  container:
    image: busybox:1.37
    command: [httpd, -f, -p, "8080", -h, /site]
    ports:
      - {name: http, containerPort: 8080, expose: true, via: http}
    readiness: {path: /index.html}
    volumeMounts:
      - {name: site, mountPath: /site, readOnly: true}
    security: {runAsUser: 1000} # the image's own user is root
  sidecars:
    - name: editor
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          echo "$FLAG" >/site/draft.txt
          printf 'User-agent: *\nDisallow: /draft.txt\n' >/site/robots.txt
          echo '<h1>No search engine will find my draft.</h1>' >/site/index.html
          touch /tmp/published
          exec httpd -f -p 9000 -h /tmp
      ports:
        - {containerPort: 9000} # not exposed, so only the probe reaches it
      readiness: {path: /published} # the instance is Running only while this passes too
      volumeMounts:
        - {name: site, mountPath: /site}
      security: {runAsUser: 1000}
