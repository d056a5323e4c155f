image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: doorward
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Policy files, by name: text, or one object. They are reloaded without a restart.
#   helm upgrade ... --set-file policies.exports=exports.yaml
policies: {}

# Enabling a pack also grants the rights that it needs. Its README lists its params.
packs:
  aws-lbc: {enabled: false, params: {}}
  # `stub` keeps the inert webhook without which HNC's controller stops propagating.
  hnc: {enabled: false, params: {}, stub: true}
  kubeslice: {enabled: false, params: {}}
  pod-security: {enabled: false, params: {}}

rbac:
  # What your policies look up. Each entry is granted get, list and watch in all namespaces.
  #   - {apiGroups: [example.com], resources: [slices, exports]}
  lookups: []
  # Lets Doorward write admission policies. Without it, every policy runs in the webhook.
  placement: true

# For a control plane that cannot reach pod addresses, as on EKS with an overlay network.
# Both ports must then be free on the nodes.
hostNetwork: false
# The API server must be able to reach this port.
port: 9443
# /livez, /readyz and /metrics, in plain HTTP.
metricsPort: 9444
# "[::]" in an IPv6 cluster.
listenAddress: 0.0.0.0

# Takes the certificate from cert-manager, in place of Doorward's own CA.
certManager:
  enabled: false
  # Empty makes a CA for Doorward alone.
  #   {kind: ClusterIssuer, name: internal}
  issuerRef: {}

# Answers only callers with a certificate from the CA in this ConfigMap. The API server must
# be set up to present one: see docs/security.md.
clientCA:
  configMap: ""
  key: ca.crt

# How long after it was last known to be current a cache may answer.
maxStaleness: 10s
# How long a replica goes on answering after SIGTERM.
shutdownDelaySeconds: 5
logLevel: info

# Both need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# There is no limit, since memory grows with what your policies look up. Before you set one,
# see doorward_cache_bytes.
resources:
  requests: {cpu: 100m, memory: 128Mi}

podDisruptionBudget:
  enabled: true
# Empty uses the chart's own PriorityClass, the highest outside Kubernetes' system classes.
priorityClassName: ""
# Empty prefers different nodes and different zones.
topologySpreadConstraints: []
affinity: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
