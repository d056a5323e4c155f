{{/* The parameter file of each enabled pack, as a ConfigMap's data. Empty if none is enabled. */}}
{{- define "doorward.packFiles" -}}
{{- range $name, $pack := .Values.packs }}
{{- if $pack.enabled }}
{{- $params := $pack.params | default dict | toYaml }}
{{- /* A parent chart cannot compute the values of its subchart in any other way. */}}
{{ $name }}.yaml: {{ if $pack.fromParent }}{{ tpl $params $ | quote }}{{ else }}{{ quote $params }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The names of the enabled packs that are not built in, with spaces between them. */}}
{{- define "doorward.folderPacks" -}}
{{- range $name, $pack := omit .Values.packs "aws-lbc" "hnc" "kubeslice" "pod-security" }}
{{- if and $pack.enabled (not (or $pack.files $pack.fromParent)) }}
{{- fail (printf "packs.%s is not built in, so it needs files or fromParent" $name) }}
{{- end }}
{{- if $pack.enabled }} {{ $name }}{{ end }}
{{- end }}
{{- end }}

{{/* The flags for the policies from files, as list items. */}}
{{- define "doorward.sourceArgs" -}}
{{- $folders := include "doorward.folderPacks" . | splitList " " }}
{{- if .Values.policies }}
- --policies=/etc/doorward/policies
{{- end }}
{{- range $name, $pack := .Values.packs }}
{{- if $pack.enabled }}
- --pack={{ if has $name $folders }}/etc/doorward/pack-{{ end }}{{ $name }}=/etc/doorward/packs/{{ $name }}.yaml
{{- end }}
{{- end }}
{{- end }}

{{/* The volumes that those flags name, as YAML: each name with its source. */}}
{{- define "doorward.sourceVolumes" -}}
{{- $instance := include "doorward.instance" . }}
{{- if .Values.policies }}
policies: {configMap: {name: {{ $instance }}-policies}}
{{- end }}
{{- if include "doorward.packFiles" . }}
packs: {configMap: {name: {{ $instance }}-packs}}
{{- end }}
{{- range include "doorward.folderPacks" . | splitList " " | compact }}
pack-{{ . }}:
  configMap:
    name: {{ $instance }}-pack-{{ . }}
    items:
      - {key: params.yaml, path: params.yaml}
      - {key: types.yaml, path: types.yaml}
      - {key: policies.yaml, path: policies/all.yaml}
{{- end }}
{{- end }}

{{/* The mounts of such volumes, and the volumes themselves, as list items. */}}
{{- define "doorward.volumeMounts" -}}
{{- range $name, $_ := . }}
- {name: {{ $name }}, mountPath: /etc/doorward/{{ $name }}, readOnly: true}
{{- end }}
{{- end }}

{{- define "doorward.volumes" -}}
{{- range $name, $source := . }}
- name: {{ $name }}
  {{- toYaml $source | nindent 2 }}
{{- end }}
{{- end }}

{{/*
The ConfigMap of a pack from a folder: (list $ NAME FILES), where FILES has the text of each path.
The Deployment cannot know a parent chart's paths, so the keys are always the same three.
*/}}
{{- define "doorward.packConfigMap" -}}
{{- $files := last . }}
{{- $policies := "" }}
{{- range $path, $text := $files }}
{{- if regexMatch "^policies/([^./][^/]*/)*[^./][^/]*[.](?i:ya?ml|json)$" $path }}
{{- $policies = printf "%s---\n# %s\n%s\n" $policies (quote $path) (trimPrefix "\ufeff" $text) }}
{{- end }}
{{- end }}
{{- if not $policies }}
{{- fail (printf "the pack %s has no files in policies/" (index . 1)) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "doorward.metadata" (list (first .) (printf "%s-pack-%s" (include "doorward.instance" (first .)) (index . 1))) }}
data:
  params.yaml: {{ get $files "params.yaml" | toJson }}
  types.yaml: {{ get $files "types.yaml" | toJson }}
  policies.yaml: {{ toJson $policies }}
{{- end }}

{{/*
For a parent chart: the files of a pack that is `fromParent`, and the grants for exactly its lookups.

  include "doorward.pack" (dict "doorward" .Subcharts.doorward "files" .Files "folder" "packs/NAME" "rendered" "files/NAME.yaml")

`rendered` is the output of `doorward pack render`, of which only the roles' rules are used.
*/}}
{{- define "doorward.pack" -}}
{{- $name := base .folder }}
{{- $pack := get .doorward.Values.packs $name | default dict }}
{{- if not $pack.fromParent }}
{{- fail (printf "Doorward's values need packs.%s.fromParent: true" $name) }}
{{- end }}
{{- if $pack.enabled }}
{{- $files := dict }}
{{- range $path, $_ := .files.Glob (print .folder "/**") }}
{{- $_ := set $files (trimPrefix (print $.folder "/") $path) ($.files.Get $path) }}
{{- end }}
---
{{ include "doorward.packConfigMap" (list .doorward $name $files) }}
{{- end }}
{{- $rendered := .files.Get .rendered | required (printf "there is no %s: write it with `doorward pack render`" .rendered) }}
{{- $grant := printf "%s-pack-%s" (include "doorward.instance" .doorward) $name }}
{{- range regexSplit "(?m)^---\\r?$" $rendered -1 }}
{{- $role := fromYaml . }}
{{- if has $role.kind (list "ClusterRole" "Role") }}
{{- $rules := and $pack.enabled $role.rules | default list | toYaml }}
{{- with include "doorward.lookupGrant" (list $.doorward $grant $rules ($role.metadata.namespace | default "")) }}
---
{{- . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
