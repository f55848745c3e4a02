# Markerlens on a server: see docs/operations.md. Secrets come from a .env file, and have no defaults.
name: markerlens

x-markerlens: &markerlens
  build: .
  restart: unless-stopped
  init: true
  environment:
    DATABASE_URL: postgresql://markerlens:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/markerlens
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    MARKERLENS_SECRET_KEY: ${MARKERLENS_SECRET_KEY:?set it in .env}
    MARKERLENS_HOSTS: ${MARKERLENS_HOSTS:-localhost}
    MARKERLENS_HTTPS: ${MARKERLENS_HTTPS:-1}
    MARKERLENS_LOG_FORMAT: json
    MARKERLENS_LOG_LEVEL: ${MARKERLENS_LOG_LEVEL:-info}
  env_file:
    - path: .env
      required: false
  volumes:
    - data:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, markerlens, health]
    interval: 60s
    timeout: 30s
    start_period: 30s

services:
  migrate:
    <<: *markerlens
    command: [markerlens, migrate, --noinput]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      disable: true

  web:
    <<: *markerlens
    command: [gunicorn, markerlens.wsgi, --bind, "0.0.0.0:8000", --workers, "2", --threads, "8"]
    ports:
      - 127.0.0.1:${MARKERLENS_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 30s

  analyses:
    <<: *markerlens
    command: [markerlens, worker, analyses]
    stop_grace_period: 60s

  jobs:
    <<: *markerlens
    command: [markerlens, worker, jobs]
    stop_grace_period: 60s

  long-jobs:
    <<: *markerlens
    command: [markerlens, worker, long-jobs]

  beat:
    <<: *markerlens
    command: [markerlens, worker, beat]

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    # Each worker process holds up to two connections, so the usual 100 would not serve one large machine.
    command: [postgres, -c, max_connections=500]
    environment:
      POSTGRES_USER: markerlens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, markerlens]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-up messages, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

volumes:
  data:
  database:
