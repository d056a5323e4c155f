{{- /* Onto the cluster's Doorward: what `doorward pack render` printed, with this release's parameters. */}}
{{- if not .Values.doorward.enabled }}
{{- $params := dig "packs" "address-pools" "params" dict .Values.doorward | toYaml }}
{{- $params = tpl $params $ | fromYaml }}
{{- range regexSplit "(?m)^---\\r?$" (.Files.Get "files/address-pools.yaml") -1 }}
{{- with $object := fromYaml . }}
{{- if eq .kind "AdmissionPolicy" }}
{{- range $name, $value := $params }}
{{- if not (hasKey $object.spec.params $name) }}
{{- fail (printf "the pack address-pools has no parameter %s" $name) }}
{{- end }}
{{- $_ := set $object.spec.params $name $value }}
{{- end }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
