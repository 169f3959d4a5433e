{{- define "rackscope.labels" -}}
{ app.kubernetes.io/name: rackscope-{{ . }} }
{{- end }}

{{/* Takes the chart's values, a part's values and its variables. Those in its values win, since a name may come only once. */}}
{{- define "rackscope.env" -}}
{{- $server := required "Name NATS, as in --set server=tls://nats1.example.com" (first .).server }}
{{- $common := dict "RACKSCOPE_SERVER" $server "RACKSCOPE_CREDS" "/etc/rackscope/secret/creds" }}
{{- range $name, $value := mergeOverwrite $common (last .) ((index . 1).env | default dict) }}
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
