# From a checkout:
#   npm pack && docker build -f deploy/kubernetes/Dockerfile -t rackscope:0.1.0 .
FROM node:24-bookworm-slim

# Only chronyc is used, to ask the node's own chronyd. The agent also runs `ip`.
RUN apt-get update \
 && apt-get install -y --no-install-recommends chrony iproute2 \
 && rm -rf /var/lib/apt/lists/*

COPY rackscope-*.tgz /tmp/
RUN npm install --global --ignore-scripts /tmp/rackscope-*.tgz && npm cache clean --force

ENTRYPOINT ["rackscope"]
