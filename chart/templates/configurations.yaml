{{- $instance := include "doorward.instance" . }}
{{- /*
Doorward adds the webhook entries. The chart sets no `webhooks` key, so an upgrade or a GitOps sync does not
revert them. These objects belong to the chart, so uninstalling deletes them with no running replica.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "doorward.clusterMetadata" (list $ $instance .Values.webhookAnnotations) }}
{{- range list $instance (print $instance "-placement") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "doorward.clusterMetadata" (list $ . $.Values.webhookAnnotations) }}
{{- end }}
