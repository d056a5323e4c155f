{{- define "doorward.rules.aws-lbc" }}
{{- if (index .Values.packs "aws-lbc").enabled }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
# These resources are never cached, so they need no `watch`.
- {apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [get, list]}
- {apiGroups: [""], resources: [services], verbs: [get, list]}
{{- end }}
{{- end }}
{{- include "doorward.lookupGrant" (list $ (print (include "doorward.instance" $) "-pack-aws-lbc") (include "doorward.rules.aws-lbc" $) "") }}
