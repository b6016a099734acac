# A comment
apiVersion: v1
kind: List
items:
  - &first {kind: "ChallengeSet", spec: {challenges: [web, 'pwn', 0x1F, 1e3, ~, yes]}}
  - <<: *first
    text: |-
      two
      lines
---
? !!str key
: >
  folded
