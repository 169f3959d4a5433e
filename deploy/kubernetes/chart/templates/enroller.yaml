apiVersion: v1
kind: ServiceAccount
metadata: { name: rackscope-enroller, namespace: {{ .Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: rackscope-enroller-{{ .Release.Namespace }} }
rules:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [""], resources: [nodes], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: rackscope-enroller-{{ .Release.Namespace }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackscope-enroller-{{ .Release.Namespace }} }
subjects: [{ kind: ServiceAccount, name: rackscope-enroller, namespace: {{ .Release.Namespace }} }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: rackscope-enroller, namespace: {{ .Release.Namespace }} }
spec:
  selector:
    matchLabels: {{ include "rackscope.labels" "enroller" }}
  template:
    metadata:
      labels: {{ include "rackscope.labels" "enroller" }}
    spec:
      serviceAccountName: rackscope-enroller
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.enroller.nodeSelector }}
      tolerations: {{ toJson .Values.enroller.tolerations }}
      containers:
        - name: enroller
          image: {{ .Values.image | quote }}
          args: [enroller]
          env:
            {{- include "rackscope.env" (list .Values .Values.enroller (dict
                "RACKSCOPE_SIGNING_KEY" "/etc/rackscope/secret/signing-key"
                "RACKSCOPE_SERVICE_ACCOUNT" (printf "%s:rackscope-agent" .Release.Namespace)
                "RACKSCOPE_RACK_LABEL" .Values.agent.rackLabel
                "RACKSCOPE_LIFETIME" .Values.enroller.lifetime
              )) | trim | nindent 12 }}
          resources: {{ toJson .Values.enroller.resources }}
          securityContext: {{- include "rackscope.unprivileged" . | nindent 12 }}
          volumeMounts: [{ name: secret, mountPath: /etc/rackscope/secret, readOnly: true }]
      volumes: [{ name: secret, secret: { secretName: rackscope-enroller } }]
