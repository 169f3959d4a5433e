# One image for every part of the chart. From a checkout:
#   npm run package -- --format deb && docker build -f deploy/kubernetes/Dockerfile -t rackscope:0.1.0 packages
ARG BASE=debian:bookworm-slim
FROM $BASE

COPY rackscope-coordinator_*.deb /tmp/
# Of chrony, only chronyc is used, to ask the node's own chronyd.
RUN apt-get update \
 && apt-get install -y --no-install-recommends chrony /tmp/rackscope-coordinator_*.deb \
 && rm -rf /var/lib/apt/lists/* /tmp/*.deb

ENTRYPOINT ["rackscope"]
