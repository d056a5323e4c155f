{{- /*
Helm stores a release's objects all at once, before any rule is in force. So a pool that does not exist yet
is a hook, which comes after the wait. Once it exists it is an ordinary object, which Helm adopts and
updates: a hook would be deleted and made again by every upgrade.
*/}}
{{- range $name, $spec := .Values.pools }}
{{- $exists := false }}
{{- if $.Capabilities.APIVersions.Has "ipam.example.com/v1/AddressPool" }}
{{- $exists = lookup "ipam.example.com/v1" "AddressPool" $.Release.Namespace $name }}
{{- end }}
---
apiVersion: ipam.example.com/v1
kind: AddressPool
metadata:
  name: {{ quote $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    # A pool may have claims, so neither an uninstall nor a rollback deletes it.
    helm.sh/resource-policy: keep
    {{- if not $exists }}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: hook-failed
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
