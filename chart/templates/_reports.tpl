{{/* What `serve --reports` needs: to list what policies match, and to write the reports. */}}
{{- define "doorward.rules.reports" }}
- {apiGroups: [""], resources: [pods, podtemplates, replicationcontrollers], verbs: [list]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
{{- if .Values.packs.kubeslice.enabled }}
- apiGroups: [controller.kubeslice.io]
  resources: [projects, vpnkeyrotations]
  verbs: [list]
- {apiGroups: [worker.kubeslice.io], resources: [workerslicegateways], verbs: [list]}
{{- end }}
{{- range .Values.rbac.audit }}
- {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list]}
{{- end }}
{{- range $group, $resources := dict "openreports.io" "clusterreports, reports" "wgpolicyk8s.io" "clusterpolicyreports, policyreports" }}
- {apiGroups: [{{ $group }}], resources: [{{ $resources }}], verbs: [get, list, create, update, delete]}
{{- end }}
{{- end }}
