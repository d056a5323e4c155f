apiVersion: v1
kind: ServiceAccount
{{ include "doorward.metadata" (list $ "doorward") }}
---
{{ include "doorward.grant" (list $ "doorward") }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  # No `create`: a replica still running after an uninstall must not recreate the configurations.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [doorward, doorward-placement]
    verbs: [update]
  {{- if .Values.rbac.placement }}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, create, update, delete]
  {{- end }}
  - {apiGroups: [doorward.dev], resources: [admissionpolicies], verbs: [list, watch]}
  - {apiGroups: [doorward.dev], resources: [admissionpolicies/status], verbs: [patch]}
  # For `namespaceSelector` and `namespaceObject`.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # For `authorizer`.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "doorward.metadata" (list $ "doorward") }}
rules:
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [doorward], verbs: [get, update]}
  {{- if not .Values.certManager.enabled }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [doorward-ca], verbs: [get, update]}
  {{- end }}
  # For the dry run that checks that the API server can reach Doorward (probation).
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "doorward.metadata" (list $ "doorward") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: doorward}
subjects:
  - {kind: ServiceAccount, name: doorward, namespace: {{ .Release.Namespace | quote }}}
