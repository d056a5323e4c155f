# An export names a slice, and only clusters that are members of it.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-export
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [serviceexportconfigs]
  lookups:
  # Of a new export and the deletion of its slice, one is refused. Exports are written often, so this is read
  # by `by`, which makes it Serializable by default: where there is no ledger, the cache still answers.
  - name: slices
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    fields: [spec.clusters, metadata.deletionTimestamp]
    indexes:
      name: "[object.metadata.namespace + '/' + object.metadata.name]"
  - {name: clusters, apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, fields: []}
  variables:
  - name: sliceName
    expression: object.?spec.sliceName.orValue('')
  - name: source
    expression: object.?spec.sourceCluster.orValue('')
  - name: slice
    expression: lookups.slices.by('name', request.namespace + '/' + variables.sliceName)[?0]
  - name: members
    expression: kubeslice.members(variables.slice)
  validations:
  - checks:
    # SE-2
    - expression: variables.slice.hasValue()
      fieldPath: Spec.SliceName
      messageExpression: >-
        'this project has no SliceConfig "%s"; create it, or name another'.format([variables.sliceName])
    # SE-3
    - expression: lookups.clusters.get(request.namespace, variables.source).hasValue()
      fieldPath: Spec.SourceCluster
      messageExpression: >-
        'this project has no Cluster "%s"; register it, or name another'.format([variables.source])
    # SE-4
    - expression: variables.source in variables.members
      fieldPath: Spec.Cluster
      messageExpression: >-
        'the source cluster "%s" is not in the slice "%s"; add it to spec.clusters of the SliceConfig'
          .format([variables.source, variables.sliceName])

  - expression: "!kubeslice.isTerminating(variables.slice) || oldObject.?spec.sliceName.orValue('') == variables.sliceName"
    fieldPath: Spec.SliceName
    messageExpression: >-
      'the SliceConfig "%s" is being deleted; name another'.format([variables.sliceName])

  - forEach: object.?spec.serviceDiscoveryEndpoints.orValue([])
    checks:
    # SE-5
    - expression: lookups.clusters.get(request.namespace, item.?cluster.orValue('')).hasValue()
      fieldPath: Spec.ServiceDiscoveryEndpoints.Cluster
      messageExpression: >-
        'endpoint %d: this project has no Cluster "%s"; register it, or name another'
          .format([index, item.?cluster.orValue('')])
    # SE-6. A missing slice has been reported above.
    - expression: item.cluster in variables.members || !variables.slice.hasValue()
      fieldPath: Spec.ServiceDiscoveryEndpoints.Cluster
      messageExpression: >-
        'endpoint %d: the cluster "%s" is not in the slice "%s"; add it to spec.clusters of the SliceConfig'
          .format([index, item.cluster, variables.sliceName])
