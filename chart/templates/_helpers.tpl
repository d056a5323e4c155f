{{/* The instance's name, which the name of every object has in it. */}}
{{- define "doorward.instance" -}}
{{- $name := tpl (.Values.instance | default "doorward") . }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,51}[a-z0-9])?$" $name) }}
{{- fail (printf "instance %q must be at most 53 lower-case letters, digits and -, and begin with a letter" $name) }}
{{- end }}
{{- if regexMatch "^(canary|earlier|lint|mutate|validate|.*-placement)$" $name }}
{{- fail "instance cannot be canary, earlier, lint, mutate or validate, or end in -placement" }}
{{- end }}
{{- $name }}
{{- end }}

{{/* The instance's name, or empty for the default instance. */}}
{{- define "doorward.named" -}}
{{- $name := include "doorward.instance" . }}
{{- if ne $name "doorward" }}{{ $name }}{{ end }}
{{- end }}

{{/* The command that pauses this instance. */}}
{{- define "doorward.breakGlass" -}}
{{- $name := include "doorward.instance" . -}}
kubectl patch mutatingwebhookconfiguration/{{ $name }} validatingwebhookconfiguration/{{ $name }} validatingwebhookconfiguration/{{ $name }}-placement --field-manager=flux-client-side-apply --type=merge -p '{"metadata":{"labels":{"doorward.dev/paused":"true"}},"webhooks":null}'
{{- end }}

{{/* "doorward", or "doorward.NAME" for a named instance. Two instances may be in one release. */}}
{{- define "doorward.app" -}}
{{- list "doorward" (include "doorward.named" .) | compact | join "." }}
{{- end }}

{{- define "doorward.selector" -}}
app.kubernetes.io/name: {{ include "doorward.app" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with include "doorward.named" . }}
doorward.dev/instance: {{ quote . }}
{{- end }}
{{- end }}

{{- define "doorward.labels" -}}
{{ include "doorward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a cluster-scoped object: (list $ NAME), or (list $ NAME ANNOTATIONS). */}}
{{- define "doorward.clusterMetadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with slice . 2 | first }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  labels:
    {{- include "doorward.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The metadata of an object in the release's namespace: (list $ NAME). It ends with the labels. */}}
{{- define "doorward.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "doorward.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "doorward.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
