# A collector, the web view and an object store. Ports are published on loopback only.
#   export AGENTDIFF_TOKEN=$(openssl rand -hex 32) OBJECT_STORE_SECRET=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
name: agentdiff

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: agentdiff
  AWS_SECRET_ACCESS_KEY: ${OBJECT_STORE_SECRET:?set OBJECT_STORE_SECRET to a random secret}

x-agentdiff: &agentdiff
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://objects:8333
    AWS_REGION: us-east-1
    AGENTDIFF_STORE: s3://agentdiff/traces
    AGENTDIFF_TOKEN: ${AGENTDIFF_TOKEN:?set AGENTDIFF_TOKEN to a random secret}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    bucket:
      condition: service_completed_successfully

services:
  collector:
    <<: *agentdiff
    command: [serve]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    mem_limit: 768m
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4318/healthz')"]
      interval: 10s

  web:
    <<: *agentdiff
    command: [ui, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    mem_limit: 3g
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s

  # Makes the bucket, and exits.
  bucket:
    <<: *agentdiff
    entrypoint: [python, -c]
    command:
      - |
        import os, pyarrow.fs
        pyarrow.fs.S3FileSystem(
            endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True
        ).create_dir("agentdiff")
    restart: "no"
    depends_on:
      objects:
        condition: service_healthy

  objects:
    image: chrislusf/seaweedfs:4.18
    command: [mini, -dir=/data, -admin.ui=false, -webdav=false, -s3.port.iceberg=0]
    environment: *credentials
    volumes: ["objects:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

volumes:
  objects:
