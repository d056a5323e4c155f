{{- /* With a Doorward of its own: the pack's files, and the grants for its lookups. */}}
{{- if .Values.doorward.enabled }}
{{- include "doorward.pack" (dict "doorward" .Subcharts.doorward "files" .Files "folder" "packs/address-pools" "rendered" "files/address-pools.yaml") }}
{{- end }}
