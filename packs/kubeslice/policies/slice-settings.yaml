# A slice's size and, unless it is no-network, its subnet, gateways and quality of service.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-settings
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceconfigs]
  lookups:
  - name: profiles
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    fields: [metadata.deletionTimestamp]
    consistency: Serializable  # Of a new use of a profile and its deletion, one is refused.
  variables:
  - name: spec
    expression: object.?spec.orValue({})
  - name: networked
    expression: kubeslice.isNetworked(object)
  - name: creating
    expression: request.operation == 'CREATE'
  - name: staysNetworked
    expression: "!variables.creating && variables.networked && kubeslice.mode(oldObject) == kubeslice.mode(object)"
  - name: members
    expression: kubeslice.members(object)
  - name: maxClusters
    expression: kubeslice.maxClusters(object)
  - name: subnet
    expression: variables.spec.?sliceSubnet.orValue('')
  - name: profile
    expression: variables.spec.?standardQosProfileName.orValue('')
  - name: gatewayClusters
    expression: kubeslice.gateways(object).map(entry, entry.?cluster.orValue(''))
  - name: externalGateways
    expression: variables.spec.?externalGatewayConfig.orValue([]).map(gateway, gateway.?clusters.orValue([]))
  validations:
  - checks:
    # SC-20
    - expression: "!variables.creating || variables.maxClusters >= 2 && variables.maxClusters <= 32"
      fieldPath: Spec.MaxClusterCount
      message: set maxClusters to a number from 2 to 32
    # SC-21, on creation
    - expression: "!variables.creating || size(variables.members) <= variables.maxClusters"
      fieldPath: Spec.Clusters
      messageExpression: >-
        'list at most %d clusters, or raise maxClusters'.format([variables.maxClusters])

  - checks:
    # SC-22
    - expression: "!variables.networked || variables.subnet != ''"
      fieldPath: Spec.SliceSubnet
      message: set sliceSubnet to a private /16 such as 10.1.0.0/16, or make the slice no-network
    # SC-23
    - expression: >-
        !variables.networked ||
        isCIDR(variables.subnet) && variables.subnet.endsWith('.0.0/16') &&
        ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'].exists(range, cidr(range).containsCIDR(variables.subnet))
      fieldPath: Spec.sliceSubnet
      message: use a private IPv4 subnet of the form x.y.0.0/16, within 10/8, 172.16/12 or 192.168/16

  - checks:
    # SC-33
    - expression: "!variables.staysNetworked || variables.maxClusters == kubeslice.maxClusters(oldObject)"
      fieldPath: Spec.MaxClusterCount
      messageExpression: >-
        'maxClusters cannot be changed; keep %d, or create a new slice'.format([kubeslice.maxClusters(oldObject)])
    # SC-21, on update
    - expression: "!variables.staysNetworked || size(variables.members) <= variables.maxClusters"
      fieldPath: Spec.Clusters
      messageExpression: >-
        'list at most %d clusters, or create a new slice with a higher maxClusters'.format([variables.maxClusters])

  # SC-24
  - expression: "!variables.networked || has(variables.spec.sliceGatewayProvider)"
    fieldPath: Spec.SliceGatewayProvider
    message: set sliceGatewayProvider, or make the slice no-network

  # SC-25
  - forEach: "variables.networked ? variables.gatewayClusters : []"
    checks:
    - expression: item == '*' || item in variables.members
      fieldPath: Spec.SliceGatewayProvider.SliceGatewayServiceType
      messageExpression: >-
        'entry %d: set cluster to "*", or to one that is in spec.clusters'.format([index])
    - expression: variables.gatewayClusters.indexOf(item) == index
      fieldPath: Spec.SliceGatewayProvider.SliceGatewayServiceType
      messageExpression: >-
        'the cluster "%s" has two entries; keep one'.format([item])

  - checks:
    # SC-26
    - expression: "!variables.networked || (variables.profile != '') != has(variables.spec.qosProfileDetails)"
      fieldPath: Spec.StandardQosProfileName
      message: set exactly one of standardQosProfileName and qosProfileDetails
    # SC-27
    - expression: >-
        !variables.networked || variables.profile == '' ||
        lookups.profiles.get(request.namespace, variables.profile).hasValue()
      fieldPath: Spec.StandardQosProfileName
      messageExpression: >-
        'this project has no SliceQoSConfig "%s"; create it, or name another'.format([variables.profile])
    - expression: >-
        kubeslice.profile(object) == kubeslice.profile(oldObject) ||
        !kubeslice.isTerminating(lookups.profiles.get(request.namespace, kubeslice.profile(object)))
      fieldPath: Spec.StandardQosProfileName
      messageExpression: >-
        'the SliceQoSConfig "%s" is being deleted; name another'.format([variables.profile])
    # SC-28
    - expression: "!variables.networked || kubeslice.isGuaranteeWithinCeiling(variables.spec.?qosProfileDetails)"
      fieldPath: Spec.QosProfileDetails.BandwidthGuaranteedKbps
      message: the guarantee is above the ceiling; lower it, or raise bandwidthCeilingKbps

  # SC-29
  - forEach: "variables.networked ? variables.externalGateways : []"
    expression: kubeslice.isWildcardOrAmong(item, variables.members)
    fieldPath: Spec.ExternalGatewayConfig.Clusters
    messageExpression: >-
      'for gateway %d, list "*" alone, or only clusters that are in spec.clusters'.format([index])
  - expression: "!variables.networked || kubeslice.isDistinct(variables.externalGateways.flatten())"
    fieldPath: Spec.ExternalGatewayConfig.Clusters
    message: among all the gateways, list each cluster, and "*", at most once
