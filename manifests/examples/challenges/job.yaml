# A run to completion: it puts a team's answer to a judge, prints the verdict and ends.
# Read the verdict with: kubectl kimo logs quiz-alpha
apiVersion: v1
kind: Secret
metadata:
  name: quiz-flag
stringData:
  flag: ctf{replace-me} # the same for every team
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: quiz
spec:
  category: misc
  difficulty: easy
  points: 50
  ttl: 5m
  flagSecretRef: {name: quiz-flag}
  flag:
    containers: [judge]
  container:
    image: busybox:1.37
    restartPolicy: Never
    env:
      - {name: ANSWER, value: "0"} # a literal value, which an instance may override
    command:
      - sh
      - -ec
      - |
        # The judge is started first, but may not listen yet.
        until wget -q -O - --post-data "$ANSWER" http://127.0.0.1:9000/cgi-bin/judge; do
          sleep 1
        done
    security: {runAsUser: 1000} # the image's own user is root
  sidecars:
    # It never exits. It is stopped when the container above has ended, so the instance finishes.
    - name: judge
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          mkdir -p /tmp/cgi-bin
          cat >/tmp/cgi-bin/judge <<'END'
          #!/bin/sh
          printf 'Content-Type: text/plain\r\n\r\n'
          case $(head -c "$CONTENT_LENGTH") in
            42) echo "Right: $FLAG" ;;
            *) echo 'Wrong. What is six times seven?' ;;
          esac
          END
          chmod +x /tmp/cgi-bin/judge
          exec httpd -f -p 9000 -h /tmp
      security: {runAsUser: 1000}
---
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeInstance
metadata:
  name: quiz-alpha
spec:
  templateRef: quiz
  team: alpha
  env:
    - {name: ANSWER, value: "42"}
