{{- define "doorward.rules.kubeslice" }}
{{- if (index .Values.packs "kubeslice").enabled }}
- apiGroups: [controller.kubeslice.io]
  resources: [clusters, projects, serviceexportconfigs, sliceconfigs, sliceqosconfigs]
  verbs: [get, list, watch]
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
# These resources are never cached, so they need no `watch`.
- {apiGroups: [worker.kubeslice.io], resources: [workersliceconfigs], verbs: [get, list]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, list]}
{{- end }}
{{- end }}
{{- include "doorward.lookupGrant" (list $ (print (include "doorward.instance" $) "-pack-kubeslice") (include "doorward.rules.kubeslice" $) "") }}
