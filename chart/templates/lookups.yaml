{{/* The rules of rbac.lookups for one namespace, or with "" for all: (list $ NAMESPACE). */}}
{{- define "doorward.rules.lookups" }}
{{- range (first .).Values.rbac.lookups }}
{{- if has (last $) (.namespaces | default (list "")) }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  verbs: {{ .verbs | default (list "get" "list" "watch") | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* Their role and its binding: (list $ NAMESPACE). */}}
{{- define "doorward.ownLookupGrant" }}
{{- include "doorward.lookupGrant" (list (first .) (print (include "doorward.instance" (first .)) "-lookups") (include "doorward.rules.lookups" .) (last .)) }}
{{- end }}

{{/*
The namespaces that get a Role, with spaces between them. The instance's ClusterRole records them, so that
the next upgrade finds a Role whose rules are all retired.
*/}}
{{- define "doorward.lookupNamespaces" }}
{{- $found := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "doorward.instance" .) }}
{{- $namespaces := dig "metadata" "annotations" "doorward.dev/lookup-namespaces" "" $found | splitList " " }}
{{- range .Values.rbac.lookups }}
{{- $namespaces = concat $namespaces (.namespaces | default list) }}
{{- end }}
{{- range $namespaces | compact | uniq | sortAlpha }}
{{- if include "doorward.ownLookupGrant" (list $ .) }} {{ . }}{{ end }}
{{- end }}
{{- end }}

{{- range include "doorward.lookupNamespaces" $ | splitList " " }}
{{- with include "doorward.ownLookupGrant" (list $ .) }}
---
{{- . }}
{{- end }}
{{- end }}
