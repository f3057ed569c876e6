{{- if .Values.keda.enabled }}
{{- $ours := include "sluice.series" . }}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
  {{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "sluice.name" . | quote }}
  minReplicaCount: {{ int .Values.keda.minReplicas }}
  maxReplicaCount: {{ int .Values.keda.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "keda.prometheusURL is missing; give the address of the Prometheus that scrapes sluice" .Values.keda.prometheusURL | quote }}
        threshold: {{ int64 .Values.keda.lagPerReplica | quote }}
        {{- /* More replicas cannot help a partition that is paused, stopped or retrying. Two report one during a handover. */}}
        query: |-
          sum(max by (pipeline, partition) (
            sluice_lag_records{ {{- $ours -}} }
            and on (pod, pipeline, partition) sluice_partition_state{ {{- $ours }}, state="running"} == 1
          ))
      {{- with .Values.keda.authenticationRef }}
      authenticationRef: {{ toJson . }}
      {{- end }}
{{- end }}
