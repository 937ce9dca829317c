name: dbsleuth

x-dbsleuth: &dbsleuth
  image: dbsleuth:0.1.0
  pull_policy: never
  env_file: .env
  environment:
    DBSLEUTH_CONFIG: /etc/dbsleuth/dbsleuth.toml
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: dbsleuth
    STORE_KEY: ${STORE_KEY:?set STORE_KEY in deploy/.env}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?set ADMIN_TOKEN in deploy/.env}
    DATABASE_URL: ${DATABASE_URL:?set DATABASE_URL in deploy/.env}
  volumes: ["./dbsleuth.toml:/etc/dbsleuth/dbsleuth.toml:ro"]
  init: true
  read_only: true
  tmpfs: [/tmp, "/home/dbsleuth:uid=10001,gid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: { condition: service_completed_successfully }
    temporal: { condition: service_healthy }

services:
  postgres:
    image: postgres:17.6
    environment:
      POSTGRES_USER: dbsleuth
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?set STORE_PASSWORD in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, dbsleuth]
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/auto-setup:1.29.1
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: dbsleuth
      POSTGRES_PWD: ${STORE_PASSWORD}
      DEFAULT_NAMESPACE: dbsleuth
      DEFAULT_NAMESPACE_RETENTION: 2160h
      TEMPORAL_VERSION_CHECK_DISABLED: 1
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --address, "temporal:7233", --namespace, dbsleuth]
      interval: 5s
      retries: 40

  # It has no sign-in of its own and shows every run, so it stays on loopback.
  temporal-ui:
    image: temporalio/ui:2.34.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: dbsleuth
    ports: ["127.0.0.1:8233:8080"]
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }

  migrate:
    <<: *dbsleuth
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *dbsleuth
    command: [api, --host, 0.0.0.0, --port, "8420"]
    ports: ["127.0.0.1:8420:8420"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/readyz')"]
      start_period: 30s

  worker:
    <<: *dbsleuth
    command: [worker]
    deploy: { replicas: 2 }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      start_period: 30s

volumes:
  postgres:
