{{- $instance := include "doorward.instance" . }}
{{- with .Values.policies }}
apiVersion: v1
kind: ConfigMap
{{ include "doorward.metadata" (list $ (print $instance "-policies")) }}
data:
  {{- range $name, $policy := . }}
  {{- if $policy }}
  {{- $file := regexMatch "[.](ya?ml|json)$" $name | ternary $name (print $name ".yaml") }}
  {{ quote $file }}: {{ kindIs "string" $policy | ternary $policy (toYaml $policy) | toJson }}
  {{- end }}
  {{- end }}
{{- end }}
{{- with include "doorward.packFiles" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "doorward.metadata" (list $ (print $instance "-packs")) }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
{{- range $name := include "doorward.folderPacks" . | splitList " " | compact }}
{{- with (get $.Values.packs $name).files }}
---
{{ include "doorward.packConfigMap" (list $ $name .) }}
{{- end }}
{{- end }}
