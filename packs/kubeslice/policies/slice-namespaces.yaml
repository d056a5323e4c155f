# The namespaces that a slice takes in (application) and lets in (allowed).
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-namespaces
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceconfigs]
  lookups:
  - {name: clusters, apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, fields: [status.namespaces]}
  - name: slices
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    fields: [spec.clusters, spec.namespaceIsolationProfile.applicationNamespaces]
    indexes:
      application: >-
        kubeslice.namespaceEntries(object.?spec.namespaceIsolationProfile.applicationNamespaces)
          .map(entry, object.metadata.namespace + '/' + entry.name)
  variables:
  - name: name
    expression: object.metadata.?name.orValue('')
  - name: defaultSlice
    expression: kubeslice.defaultSlice(request.namespace)
  - name: members
    expression: kubeslice.members(object)
  - name: applications
    expression: kubeslice.namespaceEntries(object.?spec.namespaceIsolationProfile.applicationNamespaces)
  - name: allowed
    expression: kubeslice.namespaceEntries(object.?spec.namespaceIsolationProfile.allowedNamespaces)
  - name: applicationNames
    expression: variables.applications.map(entry, entry.name)
  - name: allowedNames
    expression: variables.allowed.map(entry, entry.name)
  # The controller fills the default slice by what the workers report, so it is judged by that alone.
  - name: mayTakeMore
    expression: >-
      !kubeslice.isDefaultSlice(variables.name, request.namespace, params)
      && (variables.members != kubeslice.members(oldObject) || variables.applications !=
            kubeslice.namespaceEntries(oldObject.?spec.namespaceIsolationProfile.applicationNamespaces))
  # For each cluster that is mentioned, the namespaces that another slice holds in it.
  - name: taken
    expression: >-
      cel.bind(harmless, ['', variables.name, variables.defaultSlice],
        (variables.members + variables.applications.map(entry, entry.clusters).flatten()).distinct()
          .transformMapEntry(i, cluster, {cluster:
            lookups.clusters.get(request.namespace, cluster).?status.namespaces.orValue([])
              .map(held, !(held.?sliceName.orValue('') in harmless), held.?name.orValue(''))}))
  validations:
  - forEach: variables.applications
    checks:
    # SC-10
    - expression: item.clusters != []
      fieldPath: &applicationClusters Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters
      messageExpression: &noClusters >-
        'entry %d has no clusters; list some members of the slice, or "*" for all'.format([index])
    # SC-11
    - expression: item.name != ''
      fieldPath: &applicationNamespace Spec.NamespaceIsolationProfile.ApplicationNamespaces.Namespace
      messageExpression: &noNamespace >-
        'entry %d has no namespace; name one, or remove the entry'.format([index])
    # SC-12
    - expression: kubeslice.isDistinct(item.clusters)
      fieldPath: *applicationClusters
      messageExpression: &repeatedCluster >-
        'list each cluster once for the namespace "%s"'.format([item.name])
    # SC-13
    - expression: item.clusters[0] != '*' || variables.name != variables.defaultSlice
      fieldPath: *applicationClusters
      messageExpression: >-
        'the default slice cannot use "*"; name the clusters for the namespace "%s"'.format([item.name])
    # SC-14
    - expression: >-
        !(item.clusters[0] == '*' ? variables.members : item.clusters)
          .exists(cluster, item.name in variables.taken[cluster])
      fieldPath: Spec.NamespaceIsolationProfile.ApplicationNamespaces
      messageExpression: >-
        'another slice holds the namespace "%s" in %s; find that slice in status.namespaces of the Cluster, and take the namespace out of it'
          .format([item.name, (item.clusters[0] == '*' ? variables.members : item.clusters)
            .filter(cluster, item.name in variables.taken[cluster]).join(', ')])
    # SC-14, until the workers have reported what another slice has taken. What this slice had, it may keep.
    - expression: >-
        !variables.mayTakeMore || lookups.slices.by('application', request.namespace + '/' + item.name).all(other,
          other.metadata.name == variables.name || kubeslice.isDefaultSlice(other.metadata.name, request.namespace, params)
          || !sets.intersects(kubeslice.clustersWith(other, item.name), kubeslice.clustersWith(object, item.name)
                .filter(cluster, !(cluster in kubeslice.clustersWith(oldObject, item.name)))))
      fieldPath: Spec.NamespaceIsolationProfile.ApplicationNamespaces
      messageExpression: >-
        'the SliceConfig of another slice lists the namespace "%s" for the same cluster; take it out of that one first'
          .format([item.name])

  # SC-15
  - forEach: variables.allowed
    expression: kubeslice.isDistinct(item.clusters)
    fieldPath: &allowedClusters Spec.NamespaceIsolationProfile.AllowedNamespaces.Clusters
    messageExpression: *repeatedCluster

  - forEach: variables.applications
    checks:
    # SC-16. An empty name has been reported above.
    - expression: kubeslice.isPlainName(item.name)
      fieldPath: *applicationNamespace
      messageExpression: &badName >-
        'entry %d: write the namespace with letters, digits and dashes only'.format([index])
    - expression: variables.applicationNames.indexOf(item.name) == index
      fieldPath: *applicationNamespace
      messageExpression: &repeatedName >-
        'the namespace "%s" is listed twice; merge its entries'.format([item.name])
    # SC-17
    - expression: kubeslice.isWildcardOrAmong(item.clusters, variables.members)
      fieldPath: *applicationClusters
      messageExpression: &notMembers >-
        'for the namespace "%s", list "*" alone, or only clusters that are in spec.clusters'.format([item.name])

  - forEach: variables.allowed
    checks:
    # SC-18
    - expression: item.name != ''
      fieldPath: &allowedNamespace Spec.NamespaceIsolationProfile.AllowedNamespaces.Namespace
      messageExpression: *noNamespace
    - expression: kubeslice.isPlainName(item.name)
      fieldPath: *allowedNamespace
      messageExpression: *badName
    - expression: item.clusters != []
      fieldPath: *allowedClusters
      messageExpression: *noClusters
    - expression: variables.allowedNames.indexOf(item.name) == index
      fieldPath: *allowedNamespace
      messageExpression: *repeatedName
    # SC-19
    - expression: kubeslice.isWildcardOrAmong(item.clusters, variables.members)
      fieldPath: *allowedClusters
      messageExpression: *notMembers
