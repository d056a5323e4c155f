{{- /*
Helm 3 deletes the Service before the webhook configurations, which fails the writes in between. A hook with
the name of a configuration makes Helm delete that first, and needs no pod. Helm 4 has the right order.

A tool that only renders the chart, such as Argo CD, would take a hook for the configuration itself. So
there are none unless Helm has both discovered the cluster's kinds and may read from it.
*/}}
{{- $isHelm3 := hasPrefix "v3." .Capabilities.HelmVersion.Version }}
{{- if and $isHelm3 (.Capabilities.APIVersions.Has "v1/Namespace") (lookup "v1" "Namespace" "" "kube-system") }}
{{- $instance := include "doorward.instance" . }}
{{- /* Validations go first, since they may rely on a mutation. */}}
{{- $configurations := list (list "Validating" $instance) (list "Validating" (print $instance "-placement")) (list "Mutating" $instance) }}
{{- range $index, $it := $configurations }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ first $it }}WebhookConfiguration
metadata:
  name: {{ last $it | quote }}
  # The API server ignores this in a new object. It refuses to apply the hook over the configuration.
  deletionGracePeriodSeconds: 0
  annotations:
    helm.sh/hook: pre-delete
    # A parent chart's own hooks run before this, while the policies are in force.
    helm.sh/hook-weight: {{ add 1000 $index | quote }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  labels:
    # Helm creates a hook before it deletes it for good, and Doorward must not fill it meanwhile.
    doorward.dev/paused: "true"
    {{- include "doorward.labels" $ | nindent 4 }}
{{- end }}
{{- end }}
