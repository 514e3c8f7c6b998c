# One image for the scheduler, the workers and the command. From the project's root:
#   docker build -f deploy/Dockerfile -t dgc:local .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY dgc dgc
RUN python -m venv /opt/dgc && /opt/dgc/bin/pip install --no-cache-dir -c constraints.txt '.[s3]'

FROM python:3.14-slim
COPY --from=build /opt/dgc /opt/dgc
COPY deploy/node.sh /opt/dgc/bin/node.sh
# Only /tmp and /data need be writable, so the image runs as any user.
ENV PATH=/opt/dgc/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    DGC_TLS=/etc/dgc/tls
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["node.sh"]
