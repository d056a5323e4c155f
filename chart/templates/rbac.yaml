{{- $instance := include "doorward.instance" . }}
apiVersion: v1
kind: ServiceAccount
{{ include "doorward.metadata" (list $ $instance) }}
---
{{- $annotations := dict }}
{{- with include "doorward.lookupNamespaces" $ | trim }}
{{- $_ := set $annotations "doorward.dev/lookup-namespaces" . }}
{{- end }}
{{ include "doorward.grant" (list $ $instance $annotations "") }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  # No `create`: a replica still running after an uninstall must not recreate the configurations.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ quote $instance }}, {{ $instance }}-placement]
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
  # To see whether a Doorward of this name in another namespace is still running.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote $instance }}], verbs: [get]}
  # For `namespaceSelector` and `namespaceObject`.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # For `authorizer`.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if (.Values.reports).enabled }}
  {{- include "doorward.rules.reports" $ | trim | nindent 2 }}
  {{- end }}
{{- if .Values.rbac.aggregate }}
---
{{ include "doorward.binding" (list $ (print $instance "-aggregated") dict "") }}
---
# The controller manager fills in the rules.
{{ include "doorward.rbacHeader" (list $ (print $instance "-aggregated") dict "" "Role") }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {doorward.dev/aggregate-to: {{ quote $instance }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "doorward.metadata" (list $ $instance) }}
rules:
  # The leader's Lease, the ledger, and one for each replica.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
  # RBAC cannot limit `create` to a name. The probe of the route is a ConfigMap too, in a dry run.
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $instance }}-last-good], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $instance }}-token], verbs: [get, update]}
  {{- if not .Values.certManager.enabled }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $instance }}-ca], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "doorward.metadata" (list $ $instance) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $instance }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $instance }}, namespace: {{ .Release.Namespace | quote }}}
