operator:
  # The operator is made up, so there is no image, and no Deployment until you name one.
  image: ""

# The AddressPools that the release brings: the spec of each, by its name.
pools:
  default:
    addresses: [10.10.0.0/24]

doorward:
  # If false, the cluster's own Doorward serves the rules. Only `image`, `wait.timeout` and the pack's
  # `params` are then read.
  enabled: true
  instance: "{{ .Release.Name }}-admission"
  crds: {enabled: false}
  image: {repository: doorward, tag: 0.1.0}
  wait: {enabled: true, timeout: 4m}
  # No rule here can run in the API server, so Doorward need not write admission policies.
  rbac: {aggregate: false, placement: false}
  packs:
    address-pools:
      enabled: true
      fromParent: true
      # packs/address-pools/params.yaml has them all. An empty list of namespaces means every one.
      params:
        namespaces: ["{{ .Release.Namespace }}"]
