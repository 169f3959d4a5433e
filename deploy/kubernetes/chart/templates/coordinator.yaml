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
            {{- include "rackscope.env" (list .Values .Values.coordinator (dict
                "RACKSCOPE_CONFIG" "/etc/rackscope/config/rackscope.yaml"
                "RACKSCOPE_STATE_DIR" "/var/lib/rackscope"
                "RACKSCOPE_LISTEN" ":9470"
                "RACKSCOPE_TOKEN_FILE" "/etc/rackscope/secret/token"
                "RACKSCOPE_READ_TOKEN_FILE" "/etc/rackscope/secret/read-token"
              )) | trim | nindent 12 }}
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
