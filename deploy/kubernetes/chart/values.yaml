# See docs/kubernetes.md. The Secrets come from `rackscope credentials kubernetes`.

# NATS, such as tls://nats1.example.com,tls://nats2.example.com. Required.
server: ""
image: rackscope:0.1.0
imagePullSecrets: []

agent:
  # The node label that names a node's rack.
  rackLabel: topology.kubernetes.io/rack
  # Any flag of `rackscope agent`, such as RACKSCOPE_INTERFACE: bond0.
  env: {}
  # Adds SYS_PTRACE and DAC_READ_SEARCH, which name more: see docs/install.md.
  readProcesses: false
  nodeSelector: { kubernetes.io/os: linux }
  tolerations: [{ operator: Exists }]
  resources:
    # Far more than it uses on average, but on a busy node this is all it gets, and its windows cannot wait.
    requests: { cpu: 100m, memory: 100Mi }
    limits: { memory: 400Mi }

enroller:
  # The longest that an agent's credentials last.
  lifetime: 1d
  # Its key signs credentials, so keep it on nodes that you trust, such as the control plane's.
  nodeSelector: {}
  tolerations: []
  resources:
    requests: { cpu: 200m, memory: 100Mi }

coordinator:
  # 0 where the coordinators run outside the cluster.
  replicas: 2
  # What rackscope.yaml holds.
  config: {}
  env: {}
  # Such as a Secret with the SNMP secrets that the configuration names.
  envFrom: []
  nodeSelector: {}
  tolerations: []
  resources:
    requests: { cpu: 200m, memory: 500Mi }

extender:
  enabled: false
  # kube-scheduler seldom has the cluster's DNS, so give it a fixed address in the Service range.
  clusterIP: ""
  env: {}
  resources:
    requests: { cpu: 100m, memory: 100Mi }
