apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeTemplate
metadata:
  name: demo-final-boss
spec:
  maxInstances: 50
  container:
    image: example.org/final-boss:1 # your challenge's image
    ports:
      - {name: shell, containerPort: 1337, expose: true}
---
# A round. Instances of its challenges wait for startAt and end at endAt.
apiVersion: kimo.kimo.io/v1alpha1
kind: ChallengeSet
metadata:
  name: demo-finals
spec:
  challenges: [demo-final-boss]
  schedule:
    startAt: "2099-03-01T10:00:00Z"
    endAt: "2099-03-01T18:00:00Z"
