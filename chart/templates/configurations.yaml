{{- /*
Doorward fills these. They have no `webhooks` key, so neither an upgrade nor a GitOps sync undoes that,
and they are the chart's, so uninstalling deletes them with no hook and no running replica.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "doorward.clusterMetadata" (list $ "doorward") }}
{{- range list "doorward" "doorward-placement" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "doorward.clusterMetadata" (list $ .) }}
{{- end }}
