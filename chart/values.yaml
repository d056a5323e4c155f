# Names everything that this installation makes, so that several can share a cluster. It may be a
# template, such as "{{ .Release.Name }}-admission". docs/instances.md says what else a name changes.
instance: doorward

crds:
  # An instance that serves only `policies` and `packs` needs none.
  enabled: true

image:
  # docs/image.md says how to build the image, and how to load it into a cluster or push it.
  repository: doorward
  # Empty means the chart's appVersion.
  tag: ""
  # For example, sha256:... If set, it overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Policy files, by name. Each value is YAML text or one object. Changes need no restart.
#   helm upgrade ... --set-file policies.exports=exports.yaml
policies: {}

# Enabling a built-in pack also grants the permissions that it needs. Each pack's README lists its params.
packs:
  aws-lbc: {enabled: false, params: {}}
  # `stub` installs a webhook that is never called. HNC's controller stops propagating without it.
  hnc: {enabled: false, params: {}, stub: true}
  kubeslice: {enabled: false, params: {}}
  pod-security: {enabled: false, params: {}}
  # Any other name is a pack from a folder. Give its files, and grant its lookups in rbac.lookups:
  #   widgets: {enabled: true, params: {}, files: {params.yaml: ..., policies/widget.yaml: ...}}
  # Or let a parent chart bring both, with the template doorward.pack. Its params may then be templates:
  #   widgets: {enabled: true, params: {namespace: "{{ .Release.Namespace }}"}, fromParent: true}

# A hook that holds an install or an upgrade until `policies` and `packs` are in force, and fails it
# if they do not come into force. With neither, it waits for every policy of the instance.
wait:
  enabled: false
  timeout: 4m

# Audits the stored objects, and writes each policy's status.violations and the policy reports.
reports:
  enabled: false
  # A change of a policy or an exception also starts an audit.
  interval: 5m

rbac:
  # The resources that your policies look up. Each entry is granted get, list and watch, in all namespaces
  # or in its `namespaces`, which must exist.
  # A change restarts the pods. What you remove here is revoked by the upgrade after that rollout.
  #   - {apiGroups: [example.com], resources: [slices, exports]}
  #   - {apiGroups: [""], resources: [configmaps], namespaces: [platform]}
  lookups: []
  # The resources that your policies match, which audits must list. With reports enabled, pods, the
  # built-in workloads and what the built-in packs match are granted already.
  #   - {apiGroups: [example.com], resources: [exports]}
  audit: []
  # Also grants the rules of every ClusterRole that is labelled `doorward.dev/aggregate-to: INSTANCE`.
  # Whoever installs the chart then needs to be a cluster admin, or to have the verb `escalate`.
  aggregate: true
  # Lets Doorward write Kubernetes admission policies, so that policies can run in the API server.
  # If false, every policy runs in the webhook.
  placement: true

# Annotations for the webhook configurations. On AKS, this lets policies apply in the platform's namespaces:
#   {admissions.enforcer/disabled: "true"}
webhookAnnotations: {}

# Set this if the control plane cannot reach pod addresses, as on EKS with an overlay network.
# `port` and `metricsPort` must then be free on the nodes.
hostNetwork: false
# The API server must be able to reach this port.
port: 9443
# Serves /livez, /readyz and /metrics over plain HTTP.
metricsPort: 9444
# Use "[::]" in an IPv6 cluster.
listenAddress: 0.0.0.0

# Takes the certificate from cert-manager, in place of Doorward's own CA.
certManager:
  enabled: false
  # If empty, the chart has cert-manager create a CA for Doorward alone. To use your own issuer:
  #   {kind: ClusterIssuer, name: internal}
  issuerRef: {}

# Answers only callers with a certificate from the CA in this ConfigMap. The API server must
# be set up to present one: see docs/security.md.
clientCA:
  configMap: ""
  key: ca.crt

# How long a watch cache may answer lookups after it was last known to be current.
# After that, lookups go to the API server.
maxStaleness: 10s
# How long a replica keeps answering after SIGTERM.
shutdownDelaySeconds: 5
# error, warn, info or debug. debug shows why each request was decided as it was.
logLevel: info

# Both need the Prometheus Operator. Set `labels` to match your Prometheus's selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with a Grafana dashboard. Set `labels` to what Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# No memory limit is set, because memory grows with what your policies look up. Before you set one,
# check the metric doorward_cache_bytes.
resources:
  requests: {cpu: 100m, memory: 128Mi}

podDisruptionBudget:
  enabled: true
# If empty, pods use the chart's own PriorityClass, the highest outside Kubernetes' system classes.
priorityClassName: ""
# If empty, replicas prefer different nodes and, unless `affinity` has a podAntiAffinity, different zones.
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
