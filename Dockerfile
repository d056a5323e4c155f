# The same Debian release in both stages, so that the binary finds the C library it was linked with.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin doorward

# No shell and no package manager. Doorward writes no file, so the root can be read-only.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="Doorward" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/target/release/doorward /usr/local/bin/doorward
COPY LICENSE /usr/share/doc/doorward/LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 9443 9444
ENTRYPOINT ["/usr/local/bin/doorward"]
