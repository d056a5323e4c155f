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
  # `found` is an object, or the result of a lookup. With a finalizer, it stays for a while after its deletion.
  - name: isTerminating
    parameters: [found]
    expression: found.?metadata.deletionTimestamp.hasValue()
  # KubeSlice's guards on deletion read what its controller derives from an object, which takes a while.
  # Until it surely has, the pack reads the object itself.
  - name: isRecent
    parameters: [it]
    expression: >-
      !isTerminating(it)
      && ([it.metadata.?creationTimestamp] + it.metadata.?managedFields.orValue([]).map(entry, entry.?time))
           .exists(time, time.hasValue() && now() - timestamp(time.value()) < duration('1h'))
  # NaN is not equal to itself.
  - name: isCoordinate
    parameters: [text, limit]
    expression: isDouble(text) && double(text) == double(text) && double(text) >= 0 - limit && double(text) <= limit

  # Projects

  - name: withDash
    parameters: [prefix]
    expression: "prefix + (prefix.endsWith('-') ? '' : '-')"
  - name: projectNamespace
    parameters: [project, params]
    expression: withDash(params.projectNamespacePrefix) + project
  - name: isUserName
    parameters: [name]
    expression: name.matches('^[a-zA-Z0-9][a-zA-Z0-9.-]{0,62}[a-zA-Z0-9]$')
  # For the namespace kubeslice-P, it is P-default-slice.
  - name: defaultSlice
    parameters: [home]
    expression: home.split('kubeslice-')[?1].orValue('') + '-default-slice'
  # The project that has the namespace `home`, or ''.
  - name: projectOf
    parameters: [home, params]
    expression: >-
      cel.bind(prefix, withDash(params.projectNamespacePrefix), home.startsWith(prefix) ? home.substring(size(prefix)) : '')
  # KubeSlice has two ways to name it, which differ unless the prefix is `kubeslice`.
  - name: isDefaultSlice
    parameters: [name, home, params]
    expression: name in [defaultSlice(home), projectOf(home, params) + '-default-slice']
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
  # The clusters in which a slice takes in the application namespace `name`.
  - name: clustersWith
    parameters: [slice, name]
    expression: >-
      namespaceEntries(slice.?spec.namespaceIsolationProfile.applicationNamespaces)
        .map(entry, entry.name == name, '*' in entry.clusters ? members(slice) : entry.clusters).flatten()
  - name: profile
    parameters: [slice]
    expression: "isNetworked(slice) ? slice.?spec.standardQosProfileName.orValue('') : ''"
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
