{{/* The queries in a file, which are for the default instance, rewritten for this one: (list $ PATH QUOTE). */}}
{{- define "doorward.queries" -}}
{{- $text := (first .).Files.Get (index . 1) }}
{{- $quote := last . }}
{{- with include "doorward.named" (first .) }}
{{- $text = replace (print "doorward_instance=" $quote $quote) (print "doorward_instance=" $quote . $quote) $text }}
{{- $text = replace (print "job=" $quote "doorward" $quote) (print "job=" $quote . $quote) $text }}
{{- $text = replace "[.]doorward[.]dev" (print "[.]" . "[.]doorward[.]dev") $text }}
{{- end }}
{{- $text }}
{{- end }}

{{- define "doorward.alerts" -}}
{{- $text := include "doorward.queries" (list . "files/alerts.yaml" "\"") }}
{{- with include "doorward.named" . }}
{{- $text = replace "labels: {" (printf "labels: {doorward_instance: %q, " .) $text }}
{{- $text = replace "summary: \"" (printf "summary: \"%s: " .) $text }}
{{- $text = replace "- name: doorward\n" (printf "- name: %q\n" .) $text }}
{{- end }}
{{- $text }}
{{- end }}

{{/* Grafana keeps one dashboard for each uid, which has at most 40 characters. */}}
{{- define "doorward.dashboard" -}}
{{- $text := include "doorward.queries" (list . "files/dashboard.json" "\\\"") }}
{{- with include "doorward.named" . }}
{{- $text = replace "\"uid\": \"doorward\"" (printf "\"uid\": \"doorward-%s\"" (sha256sum . | trunc 16)) $text }}
{{- $text = replace "\"title\": \"Doorward\"" (printf "\"title\": \"Doorward (%s)\"" .) $text }}
{{- end }}
{{- $text }}
{{- end }}
