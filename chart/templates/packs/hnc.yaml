{{- define "doorward.rules.hnc" }}
{{- if .Values.packs.hnc.enabled }}
{{- $params := .Values.packs.hnc.params | default dict }}
- apiGroups: [hnc.x-k8s.io]
  resources: [hierarchicalresourcequotas, hierarchyconfigurations, hncconfigurations, subnamespaceanchors]
  verbs: [get, list, watch]
- {apiGroups: [""], resources: [resourcequotas], verbs: [get, list, watch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch]}
{{- range $params.propagatedKinds }}
{{- $plural := printf "%ss" (lower .kind) }}
{{- $plural = regexReplaceAll "(s|x|z|ch|sh)s$" $plural "${1}es" }}
{{- $plural = regexReplaceAll "([^aeiou])ys$" $plural "${1}ies" | replace "endpointses" "endpoints" }}
- apiGroups: [{{ regexReplaceAll "/?[^/]*$" .apiVersion "" | quote }}]
  resources: [{{ .resource | default $plural | quote }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end }}
{{- include "doorward.lookupGrant" (list $ (print (include "doorward.instance" $) "-pack-hnc") (include "doorward.rules.hnc" $) "") }}

{{- if .Values.packs.hnc.enabled }}
{{- $params := .Values.packs.hnc.params | default dict }}
{{- /* If HNC's own configuration or another instance's has this name, the chart leaves it alone. */}}
{{- $name := "hnc-validating-webhook-configuration" }}
{{- $found := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" $name }}
{{- $isOurs := eq (dig "metadata" "labels" "app.kubernetes.io/name" "" $found) (include "doorward.app" $) }}
{{- if and .Values.packs.hnc.stub (or (not $found) $isOurs) }}
---
# HNC's controller propagates nothing unless this webhook exists. The controller writes its rules; the
# selector matches nothing, so it is never called. It sets no namespaceSelector: AKS writes that field,
# and a server-side apply would conflict.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "doorward.clusterMetadata" (list $ $name .Values.webhookAnnotations) }}
webhooks:
  - name: objects.hnc.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 1
    clientConfig:
      service:
        namespace: {{ $params.controllerNamespace | default "hnc-system" | quote }}
        name: hnc-webhook-service
        path: /validate-objects
    objectSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: Exists}
        - {key: kubernetes.io/metadata.name, operator: DoesNotExist}
{{- end }}
{{- end }}
