{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "doorward.metadata" (list $ "doorward") }}
spec:
  secretName: doorward-tls
  dnsNames:
    - doorward.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" "doorward") | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "doorward.metadata" (list $ "doorward") }}
spec:
  ca: {secretName: doorward-issuer}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "doorward.metadata" (list $ "doorward-issuer") }}
spec:
  secretName: doorward-issuer
  commonName: doorward-issuer
  isCA: true
  # Renewed a year early, so that no 90-day certificate outlives the CA that signed it.
  duration: 26280h0m0s
  renewBefore: 8760h0m0s
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: doorward-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "doorward.metadata" (list $ "doorward-self-signed") }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
