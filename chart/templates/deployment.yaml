{{- $instance := include "doorward.instance" . }}
{{- if eq (int .Values.port) (int .Values.metricsPort) }}
{{- fail "port and metricsPort must differ" }}
{{- end }}
{{- if and .Values.hostNetwork (has 10250 (list (int .Values.port) (int .Values.metricsPort))) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another" }}
{{- end }}
{{- $packFiles := include "doorward.packFiles" . }}
apiVersion: apps/v1
kind: Deployment
{{ include "doorward.metadata" (list $ $instance) }}
spec:
  replicas: {{ .Values.replicas }}
  # Gives the API server time to discover a new replica before the next old one stops.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    # No surge, because an extra pod could wait forever for a node on which the ports are free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "doorward.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "doorward.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- if or $packFiles .Values.rbac.lookups (not .Values.rbac.placement) .Values.podAnnotations }}
      annotations:
        {{- with $packFiles }}
        doorward.dev/packs-checksum: {{ sha256sum . | quote }}
        {{- end }}
        {{- $files := list }}
        {{- range include "doorward.folderPacks" . | splitList " " | compact }}
        {{- $files = append $files (get $.Values.packs .).files }}
        {{- end }}
        {{- with compact $files }}
        doorward.dev/pack-files-checksum: {{ toJson . | sha256sum | quote }}
        {{- end }}
        {{- /* A finished rollout then shows that no pod needs a permission that was taken away. */}}
        {{- with .Values.rbac.lookups }}
        doorward.dev/lookups-checksum: {{ toJson . | sha256sum | quote }}
        {{- end }}
        {{- /* A new leader finds out at once whether it may place policies. */}}
        {{- if not .Values.rbac.placement }}
        doorward.dev/placement: "false"
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $instance }}
      priorityClassName: {{ .Values.priorityClassName | default $instance | quote }}
      # Covers the shutdown delay, the longest possible webhook call and releasing the Lease.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 35 }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- include "doorward.spread" . | trim | nindent 6 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: doorward
          image: {{ include "doorward.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --register-service={{ .Release.Namespace }}/{{ $instance }}:443
            - --namespace={{ .Release.Namespace }}
            {{- with include "doorward.named" . }}
            - --instance={{ . }}
            {{- end }}
            - --listen={{ .Values.listenAddress }}:{{ .Values.port }}
            - --metrics-listen={{ .Values.listenAddress }}:{{ .Values.metricsPort }}
            - --max-staleness={{ .Values.maxStaleness }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --log-level={{ .Values.logLevel }}
            {{- if (.Values.reports).enabled }}
            - --reports
            - --audit-interval={{ .Values.reports.interval | default "5m" }}
            {{- end }}
            {{- include "doorward.sourceArgs" . | trim | nindent 12 }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert=/etc/doorward/tls/tls.crt
            - --tls-key=/etc/doorward/tls/tls.key
            {{- end }}
            {{- if .Values.clientCA.configMap }}
            - --client-ca=/etc/doorward/client-ca/{{ .Values.clientCA.key }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- range $name, $port := dict "https" .Values.port "metrics" .Values.metricsPort }}
            - name: {{ $name }}
              containerPort: {{ $port }}
              {{- if $.Values.hostNetwork }}
              hostPort: {{ $port }}
              {{- end }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # Deliberately tolerant: a restart under load empties the watch caches, which adds more load.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $volumes := include "doorward.sourceVolumes" . | fromYaml }}
          {{- if .Values.certManager.enabled }}
          {{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" (print $instance "-tls"))) }}
          {{- end }}
          {{- with .Values.clientCA.configMap }}
          {{- $_ := set $volumes "client-ca" (dict "configMap" (dict "name" .)) }}
          {{- end }}
          {{- if or $volumes .Values.extraVolumeMounts }}
          volumeMounts:
            {{- include "doorward.volumeMounts" $volumes | trim | nindent 12 }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $volumes .Values.extraVolumes }}
      volumes:
        {{- include "doorward.volumes" $volumes | trim | nindent 8 }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
