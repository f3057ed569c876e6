apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
data:
  {{- (include "sluice.folder" . | fromJson).files | toYaml | nindent 2 }}
