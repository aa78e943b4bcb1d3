# The one image: the operator, the workers and the sidecars all run `weir`.
# `make package` needs no Docker: it gives buildah a folder of its own in place of this first stage.
FROM rust:1.95-bookworm AS files
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev
WORKDIR /src
COPY . .
RUN cargo build --locked --release -p weir && scripts/image-files.sh target/release/weir /image

FROM scratch
COPY --from=files /image /
ENV PATH=/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
LABEL org.opencontainers.image.title=weir org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
ENTRYPOINT ["/bin/weir"]
