# A scheduler and workers on one Docker host. No port is published. See docs/clusters.md.
name: dgc

x-node: &node
  image: dgc:local
  pull_policy: never
  # The owner of the keys and the data.
  user: ${DGC_USER:?set it to the output of echo $(id -u):$(id -g)}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-data: &data ${DGC_DATA:?set it to the absolute path of the directory with your graphs}:/data

services:
  scheduler:
    <<: *node
    command: [scheduler]
    restart: unless-stopped
    volumes:
      - ${DGC_TLS:?set it to the absolute path of the certificates}/scheduler:/etc/dgc/tls/scheduler:ro
      - /tmp

  worker:
    <<: *node
    command:
      - worker
      - tls://scheduler:8786
      - --nthreads=${DGC_WORKER_THREADS:-2}
      - --memory-limit=${DGC_WORKER_GIB:-4}GiB
    restart: unless-stopped
    depends_on: [scheduler]
    deploy:
      replicas: ${DGC_WORKERS:-2}
      resources:
        limits:
          memory: ${DGC_WORKER_GIB:-4}g
    volumes:
      - ${DGC_TLS:?}/worker:/etc/dgc/tls/worker:ro
      - *data
      - /tmp

  dgc:
    <<: *node
    profiles: [command]
    entrypoint: [node.sh, client, dgc]
    depends_on: [worker]
    volumes:
      - ${DGC_TLS:?}/client:/etc/dgc/tls/client:ro
      - *data
      - /tmp
