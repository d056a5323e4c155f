{{/* The kind and metadata of a role or a binding: (list $ NAME ANNOTATIONS NAMESPACE KIND). */}}
{{- define "doorward.rbacHeader" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (index . 3) }}Cluster{{ end }}{{ index . 4 }}
{{ include "doorward.clusterMetadata" . }}
{{- with index . 3 }}
  namespace: {{ quote . }}
{{- end }}
{{- end }}

{{/* The binding of a role to Doorward's account: (list $ NAME ANNOTATIONS NAMESPACE). */}}
{{- define "doorward.binding" -}}
{{ include "doorward.rbacHeader" (append . "RoleBinding") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if not (index . 3) }}Cluster{{ end }}Role, name: {{ index . 1 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "doorward.instance" (first .) | quote }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/*
A Role with its binding, or with no namespace a ClusterRole: (list $ NAME ANNOTATIONS NAMESPACE).
It ends with `rules:`, so the rules follow it.
*/}}
{{- define "doorward.grant" -}}
{{ include "doorward.binding" . }}
---
{{ include "doorward.rbacHeader" (append . "Role") }}
rules:
{{- end }}

{{/*
A grant for lookups: (list $ NAME RULES NAMESPACE), where RULES is YAML and may be empty.

Helm changes RBAC at once, while the old pods still answer for the old policies. So a rule that is no
longer wanted is kept, and listed as retired, until a later upgrade finds the rollout finished.
*/}}
{{- define "doorward.lookupGrant" -}}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $namespace := index . 3 }}
{{- $wanted := index . 2 | fromYamlArray }}
{{- $retired := list }}
{{- $found := lookup "rbac.authorization.k8s.io/v1" (empty $namespace | ternary "ClusterRole" "Role") $namespace $name }}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" $found) $root.Release.Name }}
{{- $unused := list }}
{{- if include "doorward.isRolledOut" $root }}
{{- $unused = dig "metadata" "annotations" "doorward.dev/retired-rules" "[]" $found | fromJsonArray }}
{{- end }}
{{- range $found.rules }}
{{- if not (or (has . $wanted) (has . $unused)) }}
{{- $retired = append $retired . }}
{{- end }}
{{- end }}
{{- end }}
{{- with concat $wanted $retired }}
{{- /* Argo CD renders without a cluster, but can wait with pruning until the Deployment is healthy. */}}
{{- $annotations := dict "argocd.argoproj.io/sync-options" "PruneLast=true" }}
{{- if $retired }}
{{- $_ := set $annotations "doorward.dev/retired-rules" (toJson $retired) }}
{{- end }}
{{ include "doorward.grant" (list $root $name $annotations $namespace) }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Not empty if every pod is of the Deployment's present template, and answers for no removed policy. */}}
{{- define "doorward.isRolledOut" -}}
{{- $instance := include "doorward.instance" . }}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace $instance }}
{{- $status := $deployment.status | default dict }}
{{- $isSeen := eq (int $status.observedGeneration) (dig "metadata" "generation" 0 $deployment | int) }}
{{- $isDone := and $isSeen (eq (int $status.updatedReplicas) (int $status.replicas)) }}
{{- /* The status leaves out a terminating pod, which still answers. */}}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- if and .metadata.deletionTimestamp (eq (.spec.serviceAccountName | default "") $instance) }}
{{- $isDone = false }}
{{- end }}
{{- end }}
{{- /* New pods answer for a removed policy until the leader has taken its entry away. */}}
{{- $stored := lookup "v1" "ConfigMap" .Release.Namespace (print $instance "-last-good") }}
{{- if eq (dig "metadata" "annotations" "doorward.dev/removing" "" $stored) "true" }}
{{- $isDone = false }}
{{- end }}
{{- if $isDone }}true{{ end }}
{{- end }}

{{/* Not empty if the cluster has an admission policy of this instance's. */}}
{{- define "doorward.hasPlacedPolicies" -}}
{{- $manager := include "doorward.app" . }}
{{- range list "v1/ValidatingAdmissionPolicy" "v1/MutatingAdmissionPolicy" "v1beta1/MutatingAdmissionPolicy" }}
{{- $kind := print "admissionregistration.k8s.io/" . }}
{{- if $.Capabilities.APIVersions.Has $kind }}
{{- range (lookup (dir $kind) (base $kind) "" "").items }}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" .) $manager }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
