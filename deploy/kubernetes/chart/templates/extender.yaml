{{- if .Values.extender.enabled }}
apiVersion: v1
kind: Service
metadata: { name: rackscope-extender, namespace: {{ .Release.Namespace }} }
spec:
  clusterIP: {{ .Values.extender.clusterIP | quote }}
  selector: {{ include "rackscope.labels" "extender" }}
  ports: [{ name: http, port: 9471 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: rackscope-extender, namespace: {{ .Release.Namespace }} }
spec:
  # Two that shared its consumer would each miss reports.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{ include "rackscope.labels" "extender" }}
  template:
    metadata:
      labels: {{ include "rackscope.labels" "extender" }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      containers:
        - name: extender
          image: {{ .Values.image | quote }}
          args: [extender]
          env:
            {{- include "rackscope.env" (list .Values .Values.extender (dict
                "RACKSCOPE_LISTEN" ":9471"
              )) | trim | nindent 12 }}
          ports: [{ name: http, containerPort: 9471 }]
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources: {{ toJson .Values.extender.resources }}
          securityContext: {{- include "rackscope.unprivileged" . | nindent 12 }}
          volumeMounts: [{ name: secret, mountPath: /etc/rackscope/secret, readOnly: true }]
      volumes: [{ name: secret, secret: { secretName: rackscope-extender } }]
{{- end }}
