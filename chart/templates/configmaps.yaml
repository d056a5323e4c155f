{{- with .Values.policies }}
apiVersion: v1
kind: ConfigMap
{{ include "doorward.metadata" (list $ "doorward-policies") }}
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
{{ include "doorward.metadata" (list $ "doorward-packs") }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
