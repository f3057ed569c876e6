{{- if eq .Values.mode "sidecar" }}
{{- range $name, $component := include "sluice.components" . | fromJson }}
---
{{- $metadata := dict "name" $name "namespace" $.Release.Namespace "labels" (include "sluice.labels" $ | fromYaml) }}
{{ set $component "metadata" $metadata | toYaml }}
{{- end }}
{{- end }}
