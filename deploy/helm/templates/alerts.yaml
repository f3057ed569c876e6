{{- if .Values.alerts.enabled }}
{{- $ours := include "sluice.series" . -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "sluice.metadata" . | fromYaml) (dict "labels" .Values.alerts.labels) | toYaml | nindent 2 }}
spec:
  groups:
    - name: sluice
      rules:
        - alert: SluiceDown
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of {{ include "sluice.name" . }} in {{ .Release.Namespace }} answers.
        {{- /* A stopped partition is tried again now and then, and shows as starting meanwhile. */}}
        - alert: SluicePipelineStopped
          expr: max by (namespace, service, pipeline) (max_over_time(sluice_pipeline_state{ {{- $ours }}, state="stopped"}[2m])) == 1
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: {{`'A partition of {{ $labels.pipeline }} has stopped; "sluice status" gives the cause and the remedy.'`}}
        - alert: SluicePipelineRetrying
          expr: max by (namespace, service, pipeline) (sluice_pipeline_state{ {{- $ours }}, state=~"retrying|starting"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{`'{{ $labels.pipeline }} is waiting out an outage; "sluice status" names it.'`}}
        - alert: SluiceRecordsWaiting
          expr: |-
            max by (namespace, service, pipeline, partition) (sluice_oldest_waiting_age_seconds{ {{- $ours -}} }) > {{ int .Values.alerts.maxWaitSeconds }}
            unless on (pipeline, partition) sluice_partition_state{ {{- $ours }}, state="paused"} == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{`'A record of {{ $labels.partition }} has waited {{ $value | humanizeDuration }} for {{ $labels.pipeline }}.'`}}
        - alert: SluiceBadRecords
          expr: sum by (namespace, service, pipeline) (increase(sluice_bad_records_total{ {{- $ours -}} }[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: {{`'{{ $labels.pipeline }} has met bad records; "sluice errors list" shows its dead letters.'`}}
        - alert: SluiceEditNotApplied
          expr: max by (namespace, service) (sluice_config_problems{ {{- $ours -}} }) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An edit has mistakes. The old pipelines run on, but a pod that restarts cannot start.
{{- end }}
