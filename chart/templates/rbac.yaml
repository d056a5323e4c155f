apiVersion: v1
kind: ServiceAccount
{{ include "doorward.metadata" (list $ "doorward") }}
---
{{- $annotations := dict }}
{{- with include "doorward.lookupNamespaces" $ | trim }}
{{- $_ := set $annotations "doorward.dev/lookup-namespaces" . }}
{{- end }}
{{ include "doorward.grant" (list $ "doorward" $annotations "") }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  # No `create`: a replica still running after an uninstall must not recreate the configurations.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [doorward, doorward-placement]
    verbs: [update]
  {{- if or .Values.rbac.placement (include "doorward.hasPlacedPolicies" .) }}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    # Once placement is turned off, Doorward must still remove what it has placed.
    verbs: [list, watch, {{ if .Values.rbac.placement }}create, update, {{ end }}delete]
  # A policy for an aggregated API is not placed, since that server may not run it.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  {{- end }}
  - {apiGroups: [doorward.dev], resources: [admissionexceptions, admissionpolicies], verbs: [list, watch]}
  # A new policy is checked against its libraries as they are stored now.
  - {apiGroups: [doorward.dev], resources: [admissionlibraries], verbs: [get, list, watch]}
  - apiGroups: [doorward.dev]
    resources: [admissionexceptions/status, admissionlibraries/status, admissionpolicies/status]
    verbs: [patch]
  # To see whether a Doorward in another namespace is still running.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [doorward], verbs: [get]}
  # For `namespaceSelector` and `namespaceObject`.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # For `authorizer`.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if (.Values.reports).enabled }}
  {{- include "doorward.rules.reports" $ | trim | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "doorward.metadata" (list $ "doorward") }}
rules:
  # The leader's Lease, the ledger, and one for each replica.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
  # RBAC cannot limit `create` to a name. The probe of the route is a ConfigMap too, in a dry run.
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [doorward-last-good], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [doorward-token], verbs: [get, update]}
  {{- if not .Values.certManager.enabled }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [doorward-ca], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "doorward.metadata" (list $ "doorward") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: doorward}
subjects:
  - {kind: ServiceAccount, name: doorward, namespace: {{ .Release.Namespace | quote }}}
