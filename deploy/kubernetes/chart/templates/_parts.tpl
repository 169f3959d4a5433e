{{- define "rackscope.labels" -}}
{ app.kubernetes.io/name: rackscope-{{ . }} }
{{- end }}

{{/* Takes the chart's values and a part's own. */}}
{{- define "rackscope.env" -}}
- { name: RACKSCOPE_SERVER, value: {{ required "Name NATS, as in --set server=tls://nats1.example.com" (first .).server | quote }} }
- { name: RACKSCOPE_CREDS, value: /etc/rackscope/secret/creds }
{{- range $name, $value := (last .).env }}
- { name: {{ $name | quote }}, value: {{ $value | toString | quote }} }
{{- end }}
{{- end }}

{{- define "rackscope.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65534
runAsGroup: 65534
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
seccompProfile: { type: RuntimeDefault }
{{- end }}
