# KIMO's three servers and its probe in one image:
#
#   docker build --file Containerfile --tag REGISTRY/kimo:0.1.0 .
#
# `--build-context programs=FOLDER` replaces the first stage with a folder that holds the same
# `image` folder. That is how `cargo real-cluster` runs the last stage with its own build.

# From glibc 2.34 on, a static program resolves names without loading a shared library.
FROM docker.io/library/rust:1.95-bookworm AS programs
WORKDIR /src
COPY . .
RUN RUSTC_WORKSPACE_WRAPPER=/src/.cargo/link-statically \
      cargo build --release --locked --workspace \
        --bin kimo-controller --bin kimo-webhook --bin kimo-api --bin kimo-probe \
    && install -D --target-directory /image \
        target/release/kimo-controller target/release/kimo-webhook target/release/kimo-api \
        target/release/kimo-probe \
    && install -D --mode 644 --target-directory /image/etc/ssl/certs \
        /etc/ssl/certs/ca-certificates.crt \
    && packaging/notices /image/licenses kimo-controller kimo-webhook kimo-api kimo-probe

FROM scratch
LABEL org.opencontainers.image.title="KIMO" \
      org.opencontainers.image.description="Short-lived challenge instances on Kubernetes"
COPY --from=programs /image/ /
USER 65532:65532
CMD ["/kimo-controller"]
