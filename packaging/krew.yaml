# The manifest for krew. `packaging/package` fills in each word between two at signs.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: kimo
spec:
  version: "@TAG@"
  homepage: "@REPOSITORY@"
  shortDescription: Run an event of short-lived CTF challenges
  description: |
    KIMO runs challenge instances, one for each team of a CTF, and ends each on
    time. This plugin shows, launches, extends and stops them, checks manifests
    without a cluster, and diagnoses an installation.
  caveats: |
    Most commands need KIMO in the cluster: `kubectl kimo doctor` checks that.
    For completion, copy kubectl_complete-kimo to a folder on your PATH. It is
    in store/kimo/@TAG@ under krew's folder, by default ~/.krew.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: "@URI:linux-amd64@"
      sha256: "@SHA256:linux-amd64@"
      bin: kubectl-kimo
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: "@URI:linux-arm64@"
      sha256: "@SHA256:linux-arm64@"
      bin: kubectl-kimo
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: "@URI:darwin-amd64@"
      sha256: "@SHA256:darwin-amd64@"
      bin: kubectl-kimo
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: "@URI:darwin-arm64@"
      sha256: "@SHA256:darwin-arm64@"
      bin: kubectl-kimo
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: "@URI:windows-amd64@"
      sha256: "@SHA256:windows-amd64@"
      bin: kubectl-kimo.exe
    - selector:
        matchLabels: {os: windows, arch: arm64}
      uri: "@URI:windows-arm64@"
      sha256: "@SHA256:windows-arm64@"
      bin: kubectl-kimo.exe
