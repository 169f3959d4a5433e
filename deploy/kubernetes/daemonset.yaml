# Each node keeps its own /etc/rackscope/agent.env (its rack, and the servers) and agent.creds, as it would for the
# systemd unit. One Secret for all nodes would let any of them speak for the others.
apiVersion: v1
kind: Namespace
metadata:
  name: rackscope
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rackscope-agent
  namespace: rackscope
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: rackscope-agent }
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rackscope-agent }
    spec:
      hostNetwork: true
      # To find whose process a socket is.
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector: { kubernetes.io/os: linux }
      tolerations: [{ operator: Exists }]
      containers:
        - name: agent
          image: rackscope:0.1.0
          command: [sh, -c, "set -a && . /etc/rackscope/agent.env && exec rackscope agent"]
          env:
            - { name: RACKSCOPE_HOST, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: RACKSCOPE_CREDS, value: /etc/rackscope/agent.creds }
            - { name: RACKSCOPE_CGROUP_ROOT, value: /host/cgroup }
            - { name: RACKSCOPE_STATE_DIR, value: /var/lib/rackscope }
            - { name: RACKSCOPE_LISTEN, value: ":9472" }
          ports: [{ name: metrics, containerPort: 9472 }]
          # Not a liveness probe: an agent that has lost NATS still keeps its history and ledger.
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
          resources:
            requests: { cpu: 10m, memory: 100Mi }
            limits: { memory: 400Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_PTRACE and DAC_READ_SEARCH name more: see docs/install.md.
              add: [BPF, NET_ADMIN, PERFMON]
          volumeMounts:
            - { name: settings, mountPath: /etc/rackscope, readOnly: true }
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
            - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
            - { name: state, mountPath: /var/lib/rackscope }
      volumes:
        - { name: settings, hostPath: { path: /etc/rackscope, type: Directory } }
        - { name: cgroup, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: pod-logs, hostPath: { path: /var/log/pods, type: Directory } }
        - { name: state, hostPath: { path: /var/lib/rackscope, type: DirectoryOrCreate } }
