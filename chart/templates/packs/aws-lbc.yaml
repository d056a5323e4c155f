{{- if (index .Values.packs "aws-lbc").enabled }}
{{ include "doorward.grant" (list $ "doorward-pack-aws-lbc") }}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # These resources are never cached, so they need no `watch`.
  - {apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [get, list]}
  - {apiGroups: [""], resources: [services], verbs: [get, list]}
{{- end }}
