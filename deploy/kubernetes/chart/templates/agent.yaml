# It has no rights. Its token only proves to the enroller which node a pod is on.
apiVersion: v1
kind: ServiceAccount
metadata: { name: rackscope-agent, namespace: {{ .Release.Namespace }} }
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: rackscope-agent, namespace: {{ .Release.Namespace }} }
spec:
  selector:
    matchLabels: {{ include "rackscope.labels" "agent" }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  template:
    metadata:
      labels: {{ include "rackscope.labels" "agent" }}
    spec:
      serviceAccountName: rackscope-agent
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      hostNetwork: true
      # To find whose process a socket is.
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers:
        - name: agent
          image: {{ .Values.image | quote }}
          args: [agent]
          env:
            {{- include "rackscope.env" (list .Values .Values.agent (dict
                "RACKSCOPE_ENROL_TOKEN" "/etc/rackscope/token/token"
                "RACKSCOPE_RACK" "auto"
                "RACKSCOPE_CGROUP_ROOT" "/host/cgroup"
                "RACKSCOPE_STATE_DIR" "/var/lib/rackscope"
                "RACKSCOPE_LISTEN" ":9472"
              )) | trim | nindent 12 }}
          ports: [{ name: metrics, containerPort: 9472 }]
          # Not a liveness probe: an agent that has lost NATS still keeps its history and ledger.
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
          resources: {{ toJson .Values.agent.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, NET_ADMIN, PERFMON{{ if .Values.agent.readProcesses }}, SYS_PTRACE, DAC_READ_SEARCH{{ end }}]
          volumeMounts:
            - { name: secret, mountPath: /etc/rackscope/secret, readOnly: true }
            - { name: token, mountPath: /etc/rackscope/token, readOnly: true }
            # The image's own file would give the node's uids other names.
            - { name: users, mountPath: /etc/passwd, readOnly: true }
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
            - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
            - { name: state, mountPath: /var/lib/rackscope }
      volumes:
        - { name: secret, secret: { secretName: rackscope-agent } }
        - { name: token, projected: { sources: [serviceAccountToken: { path: token, audience: rackscope }] } }
        - { name: users, hostPath: { path: /etc/passwd, type: File } }
        - { name: cgroup, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: pod-logs, hostPath: { path: /var/log/pods, type: Directory } }
        - { name: state, hostPath: { path: /var/lib/rackscope, type: DirectoryOrCreate } }
