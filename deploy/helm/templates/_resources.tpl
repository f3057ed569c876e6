{{/*
The Components as JSON, with their secretKeyRefs as Dapr's operator resolves them.
*/}}
{{- define "sluice.components" }}
{{- $all := dict }}
{{- range $name, $component := .Values.components }}
  {{- if $component }}
    {{- $ours := hasSuffix ".kafka-txn" $component.type }}
    {{- if and (eq $.Values.mode "embedded") (not $ours) }}
      {{- fail (printf "components.%s: %s needs Dapr; set mode to sidecar" $name $component.type) }}
    {{- end }}
    {{- $values := dict }}
    {{- if or $ours (eq $component.type "pubsub.kafka") }}
      {{- $values = deepCopy ($.Values.kafka | default dict) }}
    {{- end }}
    {{- range $key, $value := $component.metadata }}
      {{- $_ := set $values $key $value }}
    {{- end }}
    {{- $items := list }}
    {{- range $key, $value := $values }}
      {{- if and (kindIs "map" $value) (hasKey $value "secretKeyRef") }}
        {{- $ref := $value.secretKeyRef }}
        {{- $items = append $items (dict "name" $key "secretKeyRef" (dict "name" $ref.name "key" ($ref.key | default $ref.name))) }}
      {{- else if or (kindIs "map" $value) (kindIs "string" $value) }}
        {{- $items = append $items (dict "name" $key "value" $value) }}
      {{- else if not (kindIs "invalid" $value) }}
        {{- $items = append $items (dict "name" $key "value" (toJson $value)) }}
      {{- end }}
    {{- end }}
    {{- $spec := dict "type" $component.type "version" ($component.version | default "v1") "metadata" $items }}
    {{- $_ := set $all $name (dict "apiVersion" "dapr.io/v1alpha1" "kind" "Component" "metadata" (dict "name" $name) "spec" $spec "scopes" (list $.Values.appID)) }}
  {{- end }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/*
Turns each secretKeyRef in .value into the fileRef of a mounted Secret, and notes that Secret in .secrets.
A file needs neither a sidecar nor access to the Kubernetes API, and follows a rotation.
*/}}
{{- define "sluice.mountSecrets" }}
{{- if and (kindIs "map" .value) (hasKey .value "secretKeyRef") }}
  {{- $ref := .value.secretKeyRef }}
  {{- $_ := set .secrets (required "a secretKeyRef needs a name" $ref.name) true }}
  {{- $_ = set (unset .value "secretKeyRef") "fileRef" (printf "/etc/sluice/secrets/%s/%s" $ref.name ($ref.key | default $ref.name)) }}
{{- else if or (kindIs "map" .value) (kindIs "slice" .value) }}
  {{- range .value }}
    {{- include "sluice.mountSecrets" (dict "value" . "secrets" $.secrets) }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
The resources folder as JSON: its files, and the Secrets and variables that they refer to.
It holds the Components too, because a Kafka source and a schema registry take their settings from one.
*/}}
{{- define "sluice.folder" }}
{{- $files := dict }}
{{- $secrets := dict }}
{{- $env := list }}
{{- range .Values.secrets }}
  {{- $_ := set $secrets . true }}
{{- end }}
{{- range $name, $component := include "sluice.components" . | fromJson }}
  {{- range $item := $component.spec.metadata }}
    {{- with $item.secretKeyRef }}
      {{- $_ := unset $item "secretKeyRef" }}
      {{- if hasSuffix ".kafka-txn" $component.spec.type }}
        {{- $_ = set $item "value" (dict "secretKeyRef" .) }}
        {{- include "sluice.mountSecrets" (dict "value" $item.value "secrets" $secrets) }}
      {{- else }}
        {{- /* Dapr's own components know no fileRef. */}}
        {{- $variable := printf "SECRET_%s" (printf "%s/%s" $name $item.name | sha256sum | trunc 12 | upper) }}
        {{- $_ = set $item "envRef" $variable }}
        {{- $env = append $env (dict "name" $variable "valueFrom" (dict "secretKeyRef" .)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $files (printf "component-%s.yaml" $name) (printf "%s\n" (toYaml $component)) }}
{{- end }}
{{- range $name, $spec := deepCopy .Values.pipelines }}
  {{- if kindIs "map" $spec }}
    {{- include "sluice.mountSecrets" (dict "value" $spec "secrets" $secrets) }}
    {{- $spec = printf "%s\n" (toYaml (dict "apiVersion" "sluice/v1" "kind" "Pipeline" "metadata" (dict "name" $name) "spec" $spec)) }}
  {{- end }}
  {{- with $spec }}
    {{- $_ := set $files (printf "pipeline-%s.yaml" $name) . }}
  {{- end }}
{{- end }}
{{- toJson (dict "files" $files "secrets" (keys $secrets | sortAlpha) "env" $env) }}
{{- end }}
