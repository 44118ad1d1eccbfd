FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/radiomap \
  && /opt/radiomap/bin/pip install --no-cache-dir --only-binary :all: --constraint constraints.txt '.[postgres]'

FROM python:3.14-slim
COPY --from=build /opt/radiomap /opt/radiomap
RUN useradd --uid 10001 --create-home radiomap && install -d -o radiomap /data
# Limits memory use: each glibc malloc arena retains memory freed by a rebuild or a report.
ENV MALLOC_ARENA_MAX=2
ENV PATH=/opt/radiomap/bin:$PATH RADIOMAP_DATABASE_URL=sqlite:////data/radiomap.db
USER radiomap
WORKDIR /data
# Fills the user's Numba cache, so that containers start in a second or two.
RUN python -c "from radiomap.positioning.warm_up import warm_up_estimator; warm_up_estimator()"
VOLUME /data
EXPOSE 8000
# Bypasses proxies: with http_proxy set, the loopback request would go to the proxy.
# The start period covers a compilation, which recurs on another CPU model than the one that built the image.
HEALTHCHECK --start-period=120s \
  CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/startupz', timeout=5)"]
CMD ["radiomap", "serve", "--host", "0.0.0.0"]
