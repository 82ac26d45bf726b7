# Postgres, the server and a worker. docs/operations.md says how to use them.
services:
  # Postgres is on no network, so there is no password to choose or to leak.
  # Only root and Postgres itself can open its socket.
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    command: [postgres, -c, unix_socket_permissions=0700]
    network_mode: none
    environment:
      POSTGRES_USER: candor
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres-data:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the first start's set-up already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=candor]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

  candor:
    image: candor
    build:
      context: .
      args: [GO_IMAGE, BASE_IMAGE]
    init: true
    command: [serve, --no-local-node, --advertise-url, "http://candor:8080"]
    environment:
      CANDOR_DATABASE_URL: postgres://candor@/candor?host=/run/postgresql
    ports:
      - 127.0.0.1:${CANDOR_PORT:-8080}:8080
    volumes:
      - candor-data:/var/lib/candor
      - postgres-socket:/run/postgresql
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, candor, doctor, --ready]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  # Makes the worker's join token, once, so that the worker never sees the admin's.
  join:
    image: candor
    pull_policy: never
    entrypoint: [sh, -ec]
    command:
      - umask 077; [ -s /join/token ] || CANDOR_TOKEN=$$(candor token) candor token create --role agent --url http://candor:8080 > /join/token
    volumes:
      - candor-data:/var/lib/candor:ro
      - join:/join
    depends_on:
      candor: {condition: service_healthy}

  worker:
    image: candor
    pull_policy: never
    init: true
    stop_grace_period: 90s # Its tasks get up to a minute, and are then requeued.
    entrypoint: [sh, -ec]
    command:
      - CANDOR_TOKEN=$$(cat /join/token) exec candor agent --server http://candor:8080 --name worker --data-dir /var/lib/candor
    volumes:
      - worker-data:/var/lib/candor
      - join:/join:ro
    depends_on:
      join: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, candor, doctor, --ready, --url, "http://candor:8080"]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

volumes:
  candor-data:
  join:
  postgres-data:
  postgres-socket:
  worker-data:
