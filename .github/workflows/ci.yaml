name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Advisories appear without a commit.
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install Rust, and offer the runner's conda
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          echo "$CONDA/condabin" >>"$GITHUB_PATH"

      - run: .ci/run
        env:
          KIMO_ADVISORIES: "1"
          KIMO_REAL_CLUSTER: "0" # the next job runs it

  # The suite's own node needs cgroup v1, which these runners do not have.
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install Rust and BusyBox, and offer the runner's conda
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          sudo apt-get update
          sudo apt-get install --yes busybox-static
          echo "$CONDA/condabin" >>"$GITHUB_PATH"

      - run: kind create cluster --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 5m

      - run: >-
          cargo real-cluster --kubeconfig "$RUNNER_TEMP/kubeconfig"
          --builder docker --load 'kind load image-archive'
