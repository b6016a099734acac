apiVersion: v2
name: kimo
description: Runs CTF challenges on Kubernetes, an instance for each team, and ends them on time
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [ctf, operator]
