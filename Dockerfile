FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY app app
COPY components components
ARG TARGETOS TARGETARCH VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/sluice ./app/cmd/sluice \
    && mkdir /out/sockets

# Alpine has CA certificates, and test and wget for health checks.
FROM alpine:3.22
COPY --from=build /out/sluice /usr/local/bin/sluice
# 65532 is daprd's user too, so daprd can open the components' socket. A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /out/sockets /tmp/dapr-components-sockets
USER 65532:65532
EXPOSE 8083
ENTRYPOINT ["sluice"]
CMD ["run", "--resources-path", "/etc/sluice", "--listen", "0.0.0.0:8083"]
