{{- $sidecar := eq .Values.mode "sidecar" }}
{{- $folder := include "sluice.folder" . | fromJson }}
{{- $components := include "sluice.components" . }}
{{- $hostsComponents := and $sidecar (contains ".kafka-txn\"" $components) }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- $sockets := "/tmp/dapr-components-sockets" }}
{{- /* Changed Components replace the pods. Changed Pipelines do not. */}}
{{- $annotations := dict "checksum/components" (sha256sum $components) "kubectl.kubernetes.io/default-container" "sluice" }}
{{- if $sidecar }}
  {{- /* As a native sidecar, daprd starts after the components and before the app, and stops between them. */}}
  {{- $annotations = merge $annotations (dict
    "dapr.io/enabled" "true"
    "dapr.io/app-id" .Values.appID
    "dapr.io/enable-native-sidecar" "true"
    "dapr.io/disable-builtin-k8s-secret-store" "true"
    "dapr.io/log-level" .Values.log.level
    "dapr.io/log-as-json" (eq .Values.log.format "json" | toString)) }}
{{- end }}
{{- if $hostsComponents }}
  {{- /* Not dapr.io/pluggable-components: the injector looks for those among the ordinary containers only. */}}
  {{- $mounts := list (printf "sockets:%s" $sockets) (get .Values.podAnnotations "dapr.io/volume-mounts-rw") }}
  {{- $_ := set $annotations "dapr.io/volume-mounts-rw" (compact $mounts | join ",") }}
{{- end }}
{{- $annotations = merge $annotations (omit .Values.podAnnotations "dapr.io/volume-mounts-rw") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sluice.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named sluice would set SLUICE_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if $hostsComponents }}
      initContainers:
        - name: components
          restartPolicy: Always
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [components, --log-level={{ .Values.log.level }}, --log-format={{ .Values.log.format }}]
          # daprd exits if the socket is missing, so it is not started before this passes.
          startupProbe:
            exec: {command: [test, -S, {{ $sockets }}/kafka-txn.sock]}
            periodSeconds: 1
            failureThreshold: 60
          resources:
            {{- toYaml .Values.componentsResources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: sockets, mountPath: {{ $sockets }}}
            {{- include "sluice.sharedMounts" (list . $folder) | trim | nindent 12 }}
      {{- end }}
      containers:
        - name: sluice
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --resources-path=/etc/sluice/resources
            - --listen=:8083
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- if not $sidecar }}
            - --embedded
            {{- end }}
            {{- if .Values.api.openIngress }}
            - --open-ingress
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # Commands run by "kubectl exec" find the app id and the token here too.
          env:
            - {name: APP_ID, value: {{ .Values.appID | quote }}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SLUICE_TOKEN, valueFrom: {secretKeyRef: {name: {{ include "sluice.tokenSecret" . | quote }}, key: token}}}
            {{- range concat $folder.env .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8083}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz: a stopped partition would hide the API, and hold up the rollout that mends it.
          readinessProbe:
            httpGet: {path: /healthz/started, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: resources, mountPath: /etc/sluice/resources, readOnly: true}
            {{- include "sluice.sharedMounts" (list . $folder) | trim | nindent 12 }}
      volumes:
        - {name: resources, configMap: {name: {{ include "sluice.name" . | quote }}}}
        {{- if $hostsComponents }}
        - {name: sockets, emptyDir: {medium: Memory}}
        {{- end }}
        {{- range $i, $secret := $folder.secrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}

{{- define "sluice.sharedMounts" }}
{{- range $i, $secret := (last .).secrets }}
- {name: secret-{{ $i }}, mountPath: /etc/sluice/secrets/{{ $secret }}, readOnly: true}
{{- end }}
{{- range (first .).Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}
