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
          KIMO_REAL_CLUSTER: "0" # the job `kind` runs it

  # The oldest and the newest Kubernetes that KIMO supports.
  e2e:
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.30", "1.34"]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install Rust and micromamba
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          "$CONDA/condabin/conda" create --yes --quiet --override-channels --channel conda-forge \
            --prefix "$RUNNER_TEMP/micromamba" micromamba
          # Only this program, as its environment brings others that would hide the runner's.
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$RUNNER_TEMP/micromamba/bin/micromamba" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"

      - run: cargo test --workspace --test e2e
        env:
          KIMO_KUBE_VERSION: ${{ matrix.kubernetes }}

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
