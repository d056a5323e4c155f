{{- $instance := include "doorward.instance" . }}
{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "doorward.metadata" (list $ $instance) }}
spec:
  secretName: {{ $instance }}-tls
  dnsNames:
    - {{ $instance }}.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" $instance) | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "doorward.metadata" (list $ $instance) }}
spec:
  ca: {secretName: {{ $instance }}-issuer}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "doorward.metadata" (list $ (print $instance "-issuer")) }}
spec:
  secretName: {{ $instance }}-issuer
  commonName: {{ $instance }}-issuer
  isCA: true
  # Renewed a year early, so that no 90-day certificate outlives the CA that signed it.
  duration: 26280h0m0s
  renewBefore: 8760h0m0s
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: {{ $instance }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "doorward.metadata" (list $ (print $instance "-self-signed")) }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
