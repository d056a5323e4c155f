# What the pack's policies share. `params` is the pack's parameters.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionLibrary
metadata:
  name: kubeslice-library
spec:
  functions:
  - name: isDistinct
    parameters: [items]
    expression: size(items.distinct()) == size(items)

  # Projects

  - name: withDash
    parameters: [prefix]
    expression: "prefix + (prefix.endsWith('-') ? '' : '-')"
  - name: projectNamespace
    parameters: [project, params]
    expression: withDash(params.projectNamespacePrefix) + project
  # For the namespace kubeslice-P, it is P-default-slice.
  - name: defaultSlice
    parameters: [home]
    expression: home.split('kubeslice-')[?1].orValue('') + '-default-slice'
  # `found` is the result of a lookup: either nothing, or an object that the controller made for this project.
  - name: isAbsentOrOwned
    parameters: [found, project]
    expression: |-
      !found.hasValue() ||
      found.?metadata.labels['kubeslice-resource-owner'].orValue('') == 'kubeslice-controller' &&
      found.?metadata.labels['kubeslice-controller-resource-name'].orValue('') == 'Project-' + project

  # Slices. `slice` is a SliceConfig. The fallbacks are the CRD's defaults, which a manifest may leave out.

  - name: mode
    parameters: [slice]
    expression: slice.?spec.overlayNetworkDeploymentMode.orValue('single-network')
  - name: isNetworked
    parameters: [slice]
    expression: mode(slice) != 'no-network'
  - name: maxClusters
    parameters: [slice]
    expression: slice.?spec.maxClusters.orValue(16)
  - name: members
    parameters: [slice]
    expression: slice.?spec.clusters.orValue([])
  - name: gateways
    parameters: [slice]
    expression: slice.?spec.sliceGatewayProvider.sliceGatewayServiceType.orValue([])
  # The name and the clusters of each entry in one list of the namespaceIsolationProfile.
  - name: namespaceEntries
    parameters: [entries]
    expression: >-
      entries.orValue([]).map(entry, {'name': entry.?namespace.orValue(''), 'clusters': entry.?clusters.orValue([])})
  - name: isPlainName
    parameters: [name]
    expression: name.matches('^[a-zA-Z0-9-]*$')
  - name: isWildcardOrAmong
    parameters: [clusters, known]
    expression: clusters == ['*'] || clusters.all(cluster, cluster in known)
  # `qos` is an optional: a SliceQoSConfig's spec, or a slice's qosProfileDetails.
  - name: isGuaranteeWithinCeiling
    parameters: [qos]
    expression: qos.?bandwidthGuaranteedKbps.orValue(0) <= qos.?bandwidthCeilingKbps.orValue(0)
