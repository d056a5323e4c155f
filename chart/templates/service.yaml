{{- $instance := include "doorward.instance" . }}
apiVersion: v1
kind: Service
{{ include "doorward.metadata" (list $ $instance) }}
spec:
  selector:
    {{- include "doorward.selector" . | nindent 4 }}
  ports:
    # Target ports are named, so that both old and new pods are reached while a port number changes.
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: {{ .Values.metricsPort }}, targetPort: metrics}
