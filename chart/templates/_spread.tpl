{{/*
A pod's topologySpreadConstraints and affinity. By default, replicas prefer different nodes and zones.

The zone is no second constraint, since the scheduler then ignores both for a node that has no zone.
matchLabelKeys leaves out the pods that a rollout is about to stop, which would push the new ones together.
*/}}
{{- define "doorward.spread" -}}
{{- $constraints := .Values.topologySpreadConstraints }}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- if not $constraints }}
{{- $selector := dict "matchLabels" (include "doorward.selector" . | fromYaml) }}
{{- $node := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
{{- $zone := dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $selector }}
{{- range $since, $term := dict ">=1.27.0-0" $node ">=1.31.0-0" $zone }}
{{- if semverCompare $since $.Capabilities.KubeVersion.Version }}
{{- $_ := set $term "matchLabelKeys" (list "pod-template-hash") }}
{{- end }}
{{- end }}
{{- $constraints = list $node }}
{{- if not $affinity.podAntiAffinity }}
{{- $preferred := list (dict "weight" 100 "podAffinityTerm" $zone) }}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $preferred) }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- toYaml $constraints | nindent 2 }}
{{- with $affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
