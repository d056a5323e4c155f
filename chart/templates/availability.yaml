{{- $instance := include "doorward.instance" . }}
{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "doorward.metadata" (list $ $instance) }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "doorward.selector" . | nindent 6 }}
{{- end }}
{{- if not .Values.priorityClassName }}
---
# Not system-cluster-critical, which some platforms refuse outside kube-system without a quota.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "doorward.clusterMetadata" (list $ $instance) }}
value: 1000000000
description: Other pods may need Doorward's answer before they can be created.
{{- end }}
