{{- if .Values.coordinator.replicas }}
apiVersion: v1
kind: ConfigMap
metadata: { name: rackscope-coordinator, namespace: {{ .Release.Namespace }} }
data:
  rackscope.yaml: {{ toJson .Values.coordinator.config | quote }}
---
apiVersion: v1
kind: Service
metadata: { name: rackscope-coordinator, namespace: {{ .Release.Namespace }} }
spec:
  selector: {{ include "rackscope.labels" "coordinator" }}
  ports: [{ name: http, port: 9470 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: rackscope-coordinator, namespace: {{ .Release.Namespace }} }
spec:
  replicas: {{ .Values.coordinator.replicas }}
  selector:
    matchLabels: {{ include "rackscope.labels" "coordinator" }}
  template:
    metadata:
      labels: {{ include "rackscope.labels" "coordinator" }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.coordinator.nodeSelector }}
      tolerations: {{ toJson .Values.coordinator.tolerations }}
      containers:
        - name: coordinator
          image: {{ .Values.image | quote }}
          args: [coordinator]
          envFrom: {{ toJson .Values.coordinator.envFrom }}
          env:
            - { name: RACKSCOPE_CONFIG, value: /etc/rackscope/config/rackscope.yaml }
            - { name: RACKSCOPE_STATE_DIR, value: /var/lib/rackscope }
            - { name: RACKSCOPE_LISTEN, value: ":9470" }
            - { name: RACKSCOPE_TOKEN_FILE, value: /etc/rackscope/secret/token }
            - { name: RACKSCOPE_READ_TOKEN_FILE, value: /etc/rackscope/secret/read-token }
            {{- include "rackscope.env" (list .Values .Values.coordinator) | nindent 12 }}
          ports: [{ name: http, containerPort: 9470 }]
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources: {{ toJson .Values.coordinator.resources }}
          securityContext: {{- include "rackscope.unprivileged" . | nindent 12 }}
          volumeMounts:
            - { name: secret, mountPath: /etc/rackscope/secret, readOnly: true }
            - { name: config, mountPath: /etc/rackscope/config, readOnly: true }
            - { name: state, mountPath: /var/lib/rackscope }
      volumes:
        - { name: secret, secret: { secretName: rackscope-coordinator } }
        - { name: config, configMap: { name: rackscope-coordinator } }
        # The read model is only an index, which a new pod builds again from NATS.
        - { name: state, emptyDir: {} }
{{- end }}
