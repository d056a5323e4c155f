apiVersion: v1
kind: Service
{{ include "doorward.metadata" (list $ "doorward") }}
spec:
  selector:
    {{- include "doorward.selector" . | nindent 4 }}
  ports:
    # By name, so that old and new pods are both reached while a port changes.
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: {{ .Values.metricsPort }}, targetPort: metrics}
