{{- if (.Values.wait).enabled }}
{{- $instance := include "doorward.instance" . }}
{{- $volumes := include "doorward.sourceVolumes" . | fromYaml }}
# A hook of a greater weight runs only once the policies are in force.
apiVersion: batch/v1
kind: Job
{{ include "doorward.metadata" (list $ (print $instance "-wait")) }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # A Job that has failed stays this long, for its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- /* The Service must not select it. */}}
      labels:
        {{- merge (dict "app.kubernetes.io/name" "doorward-wait") (include "doorward.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ quote $instance }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: wait
          image: {{ include "doorward.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - wait
            - --instance={{ $instance }}
            - --namespace={{ .Release.Namespace }}
            - --timeout={{ .Values.wait.timeout | default "4m" }}
            {{- include "doorward.sourceArgs" . | trim | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $volumes }}
          volumeMounts:
            {{- include "doorward.volumeMounts" . | trim | nindent 12 }}
      volumes:
        {{- include "doorward.volumes" . | trim | nindent 8 }}
          {{- end }}
{{- end }}
