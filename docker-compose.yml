# `deploy/up` writes the secrets to .env and starts this. docs/deployment.md is the manual.
name: reinforced

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # which rotates

x-ours: &ours
  <<: *service
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s # a worker hands its job back within 10
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
    seaweedfs: { condition: service_healthy }

x-database: &database
  REINFORCED_DATABASE_URL: postgresql://reinforced:${REINFORCED_POSTGRES_PASSWORD:?run deploy/up}@postgres/reinforced

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: reinforced
  AWS_SECRET_ACCESS_KEY: ${REINFORCED_S3_SECRET:?run deploy/up}

# A variable with no value here takes the one in .env, if any.
x-settings: &settings
  <<: [*database, *s3-keys]
  REINFORCED_BROKER_URL: redis://:${REINFORCED_REDIS_PASSWORD:?run deploy/up}@redis
  REINFORCED_ARTIFACTS_URL: s3://reinforced
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_REGION: us-east-1
  REINFORCED_LEASE_SECONDS:
  REINFORCED_MAX_JOB_SECONDS:
  REINFORCED_RETENTION_DAYS:

x-worker: &worker
  <<: *ours
  shm_size: 1gb
  environment:
    <<: *settings
    REINFORCED_CHECKPOINT_SECONDS:
    REINFORCED_CODE_NETWORK:
    REINFORCED_CODE_PATHS:
    REINFORCED_CODE_VARIABLES:
    REINFORCED_CORES:
    REINFORCED_HANG_SECONDS:
    REINFORCED_MAX_MEMORY_MB:
  cpus: ${REINFORCED_WORKER_CPUS:-0}
  mem_limit: ${REINFORCED_WORKER_MEMORY:-0}

services:
  api:
    <<: *ours
    build: { context: ., target: api }
    environment:
      <<: *settings
      REINFORCED_TOKEN: ${REINFORCED_TOKEN:?run deploy/up}
      REINFORCED_MAX_QUEUED_JOBS:
    ports: ["${REINFORCED_BIND:-127.0.0.1}:${REINFORCED_PORT:-8000}:8000"]

  worker:
    <<: *worker
    build: { context: ., target: worker }
    scale: ${REINFORCED_WORKERS:-1}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      target: worker
      args: { TORCH_BUILD: cu130, EXTRAS: "box2d,mujoco,cuda" }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["${REINFORCED_GPU:-0}"], capabilities: [gpu] }]

  migrate:
    <<: *ours
    build: { context: ., target: api }
    command: [reinforced, migrate]
    environment: *database
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    <<: *service
    image: postgres:15.18-bookworm
    command: [postgres, -c, max_connections=600] # for the API and 50 workers, even after a stall
    environment:
      POSTGRES_USER: reinforced
      POSTGRES_PASSWORD: ${REINFORCED_POSTGRES_PASSWORD:?run deploy/up}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: the server that initialises a new volume listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=reinforced]
      interval: 5s
      start_period: 2m

  # It holds only "there is work" messages, so it keeps nothing.
  redis:
    <<: *service
    image: redis:7.2.12-bookworm
    user: redis
    environment:
      REDISCLI_AUTH: ${REINFORCED_REDIS_PASSWORD:?run deploy/up}
    command: # on standard input, the password stays out of the process list
      - sh
      - -c
      - |
        exec redis-server - <<CONFIG
        requirepass $$REDISCLI_AUTH
        save ""
        CONFIG
    tmpfs: [/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s

  seaweedfs:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    environment: *s3-keys
    command:
      - server
      - -dir=/data
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0 # as many as the disk holds
      - -volume.preStopSeconds=0
      # The filer serves every object without credentials, so only S3 may listen beyond loopback.
      - -ip=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    volumes: [artifacts:/data]
    depends_on:
      sync-writes: { condition: service_completed_successfully }
    stop_grace_period: 45s
    healthcheck:
      # S3 answers some seconds before the first write can succeed, so try one.
      test:
        - CMD-SHELL
        - curl -fsS http://127.0.0.1:8333/healthz && curl -fsS -X PUT -d ok http://127.0.0.1:8888/buckets/reinforced/health
      interval: 10s
      start_period: 2m

  # Has the kernel sync each of SeaweedFS's writes, so that a power cut loses none.
  sync-writes:
    build: { context: ., target: sync-writes }
    volumes: [artifacts:/data]
    network_mode: none
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE, FOWNER] # the files belong to SeaweedFS's user

volumes:
  database:
  artifacts:
