{{- define "sluice.name" -}}
{{ ternary .Release.Name (printf "%s-sluice" .Release.Name) (contains "sluice" .Release.Name) | trunc 57 | trimSuffix "-" }}
{{- end }}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sluice.labels" -}}
{{ include "sluice.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sluice.labels" . | nindent 2 }}
{{- end }}

{{- define "sluice.tokenSecret" -}}
{{ .Values.api.existingSecret | default (printf "%s-token" (include "sluice.name" .)) }}
{{- end }}

{{/* The labels that the Prometheus operator gives this release's series. */}}
{{- define "sluice.series" -}}
namespace="{{ .Release.Namespace }}", service="{{ include "sluice.name" . }}"
{{- end }}
