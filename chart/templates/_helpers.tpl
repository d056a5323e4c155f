{{/* Names are fixed, because a cluster has one Doorward: its webhook configurations are cluster-wide. */}}

{{- define "doorward.selector" -}}
app.kubernetes.io/name: doorward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "doorward.labels" -}}
{{ include "doorward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a cluster-scoped object: (list $ NAME), or (list $ NAME ANNOTATIONS). */}}
{{- define "doorward.clusterMetadata" -}}
metadata:
  name: {{ index . 1 }}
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
  name: {{ index . 1 }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "doorward.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The parameter file of each enabled pack, as a ConfigMap's data. Empty if none is enabled. */}}
{{- define "doorward.packFiles" -}}
{{- range $name, $pack := .Values.packs }}
{{- if $pack.enabled }}
{{ $name }}.yaml: {{ $pack.params | default dict | toYaml | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "doorward.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
