{{- define "doorward.rules.lookups" }}
{{- range .Values.rbac.lookups }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  verbs: {{ .verbs | default (list "get" "list" "watch") | toJson }}
{{- end }}
{{- end }}
{{- include "doorward.lookupGrant" (list $ "doorward-lookups" (include "doorward.rules.lookups" $)) }}
