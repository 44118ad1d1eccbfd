# Put POSTGRES_PASSWORD and RADIOMAP_ADMIN_KEY in .env first: see docs/deployment.md.
services:
  proxy:
    image: nginxinc/nginx-unprivileged:1.30-alpine
    ports:
      - "${RADIOMAP_LISTEN:-127.0.0.1:8000}:8080"
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      radiomap:
        condition: service_healthy
    restart: unless-stopped

  radiomap:
    build: .
    deploy:
      replicas: 2
    environment:
      RADIOMAP_DATABASE_URL: postgresql://radiomap@postgres/radiomap
      # Separate from the URL, where some characters would need percent-encoding.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      RADIOMAP_ADMIN_KEY: ${RADIOMAP_ADMIN_KEY:?choose an admin key of 16 characters or more}
      RADIOMAP_CORS_ORIGINS: ${RADIOMAP_CORS_ORIGINS:-}
      RADIOMAP_RATE_LIMIT: ${RADIOMAP_RATE_LIMIT:-}
      RADIOMAP_MAP_MEMORY_MB: ${RADIOMAP_MAP_MEMORY_MB:-}
      RADIOMAP_FIX_TTL_S: ${RADIOMAP_FIX_TTL_S:-}
      RADIOMAP_WEBHOOK_NETWORKS: ${RADIOMAP_WEBHOOK_NETWORKS:-}
      RADIOMAP_MQTT_URL: ${RADIOMAP_MQTT_URL:-}
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 70s
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: radiomap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # Uses TCP, because the temporary server of the first start listens only on the Unix socket.
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "radiomap"]
      interval: 3s
      retries: 20
    restart: unless-stopped

volumes:
  database:
