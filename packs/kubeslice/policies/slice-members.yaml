# A slice's members are registered clusters that are fit to join it.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-members
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceconfigs]
  # An audit judges a slice as a new one, and so would blame it for a member that became unwell after joining.
  background: false
  lookups:
  - name: clusters
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    consistency: Serializable  # Of a new member and the deletion of its Cluster, one is refused.
    fields:
    - metadata.deletionTimestamp
    - spec.nodeIPs
    - status.clusterHealth.clusterHealthStatus
    - status.cniSubnet
    - status.networkPresent
    - status.nodeIPs
    - status.registrationStatus
  variables:
  - name: creating
    expression: request.operation == 'CREATE'
  - name: networked
    expression: kubeslice.isNetworked(object)
  - name: subnet
    expression: object.?spec.sliceSubnet.orValue('')
  - name: names
    expression: kubeslice.members(object)
  # What the checks need to know of each member.
  - name: members
    expression: >-
      variables.names.map(name, cel.bind(cluster, lookups.clusters.get(request.namespace, name), {
        'name': name,
        'exists': cluster.hasValue(),
        'terminating': kubeslice.isTerminating(cluster),
        'registered': cluster.?status.registrationStatus.orValue('') == 'Registered',
        'healthy': !cluster.?status.clusterHealth.hasValue() ||
          cluster.?status.clusterHealth.clusterHealthStatus.orValue('') == 'Normal',
        'nodeIPs': cluster.?spec.nodeIPs.orValue([]) + cluster.?status.nodeIPs.orValue([]),
        'networkPresent': cluster.?status.networkPresent.orValue(false),
        'cniSubnets': cluster.?status.cniSubnet.orValue([])
      }))
  validations:
  # SC-2
  - expression: kubeslice.isDistinct(variables.names)
    fieldPath: Spec.Clusters
    message: list each cluster once

  # SC-3 to SC-5, for the members that an update adds. One that is in already may be unwell.
  - forEach: >-
      variables.creating ? [] :
        variables.members.filter(member, !(member.name in kubeslice.members(oldObject)))
    checks:
    - expression: item.exists
      fieldPath: Spec.Clusters
      messageExpression: &unknown >-
        'this project has no Cluster "%s"; register it, or take it off the list'.format([item.name])
    - expression: item.registered
      fieldPath: Spec.Clusters
      messageExpression: &unregistered >-
        'the cluster "%s" has not finished registering; install the worker operator on it, and wait'.format([item.name])
    - expression: item.healthy
      fieldPath: Spec.Clusters
      messageExpression: &unhealthy >-
        'the cluster "%s" is not healthy; see its status.clusterHealth, and add it once that is Normal'.format([item.name])

  - forEach: variables.members
    checks:
    # SC-3
    - expression: item.exists
      fieldPath: Spec.Clusters[{index}]
      messageExpression: *unknown
    # SC-4
    - expression: item.registered || !variables.creating
      fieldPath: Spec.Clusters[{index}]
      messageExpression: *unregistered
    # SC-5
    - expression: item.healthy || !variables.creating
      fieldPath: Spec.Clusters[{index}]
      messageExpression: *unhealthy
    # SC-6
    - expression: item.nodeIPs != []
      fieldPath: Status.NodeIPs
      messageExpression: >-
        'the cluster "%s" has no node IPs; set its spec.nodeIPs, or wait for its worker to report them'.format([item.name])
    # SC-7
    - expression: item.networkPresent || !variables.networked
      fieldPath: Spec.Clusters[{index}]
      messageExpression: >-
        'the cluster "%s" has no slice network; enable networking in its worker, or make the slice no-network'
          .format([item.name])
    # SC-8
    - expression: item.cniSubnets != [] || !variables.networked
      fieldPath: Status.CniSubnet
      messageExpression: >-
        'the cluster "%s" has not reported its CNI subnets; wait for its worker to do so'.format([item.name])
    # SC-9. Two ranges overlap only if one holds the other.
    - expression: >-
        !variables.networked || !isCIDR(variables.subnet) ||
        !item.cniSubnets.exists(cni, isCIDR(cni) &&
          (cidr(cni).containsCIDR(variables.subnet) || cidr(variables.subnet).containsCIDR(cni)))
      fieldPath: Spec.SliceSubnet
      messageExpression: >-
        'choose a subnet outside the CNI subnets of the cluster "%s": %s'.format([item.name, item.cniSubnets.join(', ')])

  # The other side of CL-4
  - forEach: variables.members
    expression: "!item.terminating || item.name in kubeslice.members(oldObject)"
    fieldPath: Spec.Clusters[{index}]
    messageExpression: >-
      'the cluster "%s" is being deleted; take it off the list'.format([item.name])
