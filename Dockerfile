ARG GO_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /programs/ ./cmd/...

# Not a bare image: script tasks run in here, and they expect a shell.
FROM ${BASE_IMAGE}
RUN if command -v apt-get; then \
      apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /programs/ /usr/local/bin/
# It stays root so that an agent can run each task as another user.
ENV CANDOR_LISTEN=0.0.0.0:8080
EXPOSE 8080
VOLUME /var/lib/candor
ENTRYPOINT ["/usr/local/bin/candor"]
CMD ["serve"]
