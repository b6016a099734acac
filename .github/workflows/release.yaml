# A tag publishes a release. Started by hand, this does everything but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"
  REGISTRY: ghcr.io

defaults:
  run:
    shell: bash

jobs:
  checks:
    uses: ./.github/workflows/ci.yaml

  build:
    name: build (${{ matrix.platform }})
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {platform: darwin-amd64, runner: macos-15-intel, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
          - {platform: windows-amd64, runner: windows-2025, target: x86_64-pc-windows-msvc}
          - {platform: windows-arm64, runner: windows-11-arm, target: aarch64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"

      - name: Link with musl, to run on any distribution
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"

      - name: Link the C runtime in, to need no redistributable
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >>"$GITHUB_ENV"

      - run: cargo install --locked --path plugin --target "$TARGET" --root target/installed

      - run: packaging/try-plugin target/installed/bin

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/installed/bin/
          if-no-files-found: error

  # Each on its own architecture, as an emulated build takes hours.
  image:
    name: image (${{ matrix.architecture }})
    strategy:
      fail-fast: false
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # GitHub links the image to the repository that its source label names.
      - run: >-
          docker build --file Containerfile --tag kimo --provenance=false
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          --label "org.opencontainers.image.revision=$GITHUB_SHA" .

      - name: Start each server
        run: |
          for server in controller webhook api; do
            docker run --rm kimo "/kimo-$server" --help
          done

      - run: docker save kimo --output "$RUNNER_TEMP/$ARCHITECTURE.tar"

      - uses: actions/upload-artifact@v4
        with:
          name: registry-${{ matrix.architecture }}-image
          path: ${{ runner.temp }}/${{ matrix.architecture }}.tar
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - uses: actions/download-artifact@v5
        with:
          pattern: "*-{amd64,arm64}"
          path: target/programs

      - run: packaging/package "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" target/programs target/files

      - name: Install from the crates' archives
        run: |
          mkdir "$RUNNER_TEMP/crates"
          cp target/files/*.crate "$RUNNER_TEMP/crates"
          cd "$RUNNER_TEMP/crates"
          for crate in *.crate; do
            mkdir "${crate%%-[0-9]*}"
            tar -xzf "$crate" --strip-components=1 -C "${crate%%-[0-9]*}"
          done
          cargo install --locked --debug --root installed --path kubectl-kimo \
            --config 'patch.crates-io.kimo-core.path="kimo-core"' \
            --config 'patch.crates-io.kimo-client.path="kimo-client"'
          "$GITHUB_WORKSPACE/packaging/try-plugin" installed/bin

      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/files/
          if-no-files-found: error

      - run: packaging/package-chart "$REGISTRY/$GITHUB_REPOSITORY" target/chart

      - uses: actions/upload-artifact@v4
        with:
          name: registry-chart
          path: target/chart/
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [checks, image, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      packages: write
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v5
        with:
          name: release
          path: target/files

      - uses: actions/download-artifact@v5
        with:
          pattern: registry-*
          merge-multiple: true
          path: target/registry

      - name: Check the files against their checksums and the tag
        working-directory: target/files
        run: |
          sha256sum --check SHA256SUMS
          if [[ ! -f kubectl-kimo-${TAG#v}.crate ]]; then
            echo "::error::The tag $TAG is not the version in Cargo.toml."
            exit 1
          fi

      - name: Push the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$TOKEN"
          packaging/push "${TAG#v}" target/registry >target/notes.md

      - name: Publish
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: >-
          gh release create "$TAG" --verify-tag --notes-file target/notes.md --generate-notes
          --prerelease="$IS_PRERELEASE" target/files/*
