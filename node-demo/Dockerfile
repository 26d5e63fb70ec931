# From the repository's root, after ./x build:
#   docker build -f node-demo/Dockerfile -t shellvet-demo .
# docs/containers.md says how to run it.

ARG BASE=node:22-bookworm-slim
FROM $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/shellvet
COPY package.json package-lock.json ./
COPY node-demo/package.json node-demo/
COPY pkg/dist pkg/dist
COPY pkg/LICENSE-* pkg/
COPY pkg/platform pkg/platform
RUN npm ci --omit=dev --ignore-scripts && npm cache clean --force
COPY node-demo/dist node-demo/dist

# By number, so that Kubernetes can tell that it is not root. It is the base image's user "node".
USER 1000
# Keeps the audit log, and gives previews more room than /dev/shm.
RUN mkdir -p /home/node/.local/state
VOLUME /home/node/.local/state
CMD ["node", "node-demo/dist/server/main.js"]
