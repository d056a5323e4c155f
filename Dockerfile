# The image of `cargo xtask image`, for those who build with a container engine. See docs/image.md.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo xtask image --rootfs /rootfs

FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title=Doorward
LABEL org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 9443 9444
ENTRYPOINT ["/usr/local/bin/doorward"]
