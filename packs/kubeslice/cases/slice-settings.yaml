name: SC-20 32 is the most
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, maxClusters: 32}
expect: {allowed: true}
---
name: SC-20 33
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, maxClusters: 33}
expect: {allowed: false, code: 422, field: Spec.MaxClusterCount}
---
name: SC-20 1
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, maxClusters: 1}
expect: {allowed: false, code: 422, field: Spec.MaxClusterCount}
---
name: SC-21 as many members as allowed
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, maxClusters: 2, clusters: [oslo, lima]}
expect: {allowed: true}
---
name: SC-21 comes before SC-22 on creation
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: pune, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceGatewayProvider: {}, qosProfileDetails: {}, maxClusters: 2, clusters: [oslo, lima, pune]}
expect: {allowed: false, code: 422, field: Spec.Clusters, message: at most 2}
---
name: SC-21 on update
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: pune, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, maxClusters: 2}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      maxClusters: 2
      clusters: [oslo, lima, pune]
expect: {allowed: false, code: 422, field: Spec.Clusters, message: at most 2}
---
name: SC-21 and SC-33 do not apply to an update without a network
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: pune, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, maxClusters: 2, clusters: [oslo, lima, pune]}
expect: {allowed: true}
---
name: SC-22 no spec
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: Spec.SliceSubnet}
---
name: SC-23 172.31.0.0/16
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 172.31.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: true}
---
name: SC-23 192.168.0.0/16
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 192.168.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: true}
---
name: SC-23 public
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 172.32.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.sliceSubnet}
---
name: SC-23 not a CIDR
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.sliceSubnet}
---
name: SC-23 a /24
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/24, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.sliceSubnet}
---
name: SC-23 host bits
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.1.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.sliceSubnet}
---
name: SC-23 IPv6, which crashes upstream
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 'fd00::/16', sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.sliceSubnet}
---
name: SC-24 no provider
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider}
---
name: SC-25 a member and the wildcard
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*'}, {cluster: oslo}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: true}
---
name: SC-25 an empty cluster
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: ''}]}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType}
---
name: SC-25 not a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: lima}]}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType}
---
name: SC-25 repeated
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*'}, {cluster: '*'}]}
      qosProfileDetails: {}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: two entries}
---
name: SC-26 both
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, standardQosProfileName: fast}
expect: {allowed: false, code: 422, field: Spec.StandardQosProfileName, message: exactly one}
---
name: SC-26 neither
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, standardQosProfileName: ''}
expect: {allowed: false, code: 422, field: Spec.StandardQosProfileName, message: exactly one}
---
name: SC-26 and SC-27 a profile that exists
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceQoSConfig, metadata: {name: fast, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, standardQosProfileName: fast}
expect: {allowed: true}
---
name: SC-27 no such profile
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, standardQosProfileName: fast}
expect: {allowed: false, code: 422, field: Spec.StandardQosProfileName, message: no SliceQoSConfig}
---
name: SC-27 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
unavailable: [SliceQoSConfig]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, standardQosProfileName: fast}
expect: {allowed: false, code: 503}
---
name: SC-28 a guarantee equal to the ceiling
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: true}
---
name: SC-28 a guarantee above the ceiling
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {bandwidthGuaranteedKbps: 2, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 422, field: Spec.QosProfileDetails.BandwidthGuaranteedKbps}
---
name: SC-29 a wildcard, a member and nobody
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      clusters: [oslo]
      externalGatewayConfig: [{clusters: ['*']}, {clusters: [oslo]}, {}]
expect: {allowed: true}
---
name: SC-29 a wildcard beside a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      clusters: [oslo]
      externalGatewayConfig: [{clusters: ['*', oslo]}]
expect: {allowed: false, code: 422, field: Spec.ExternalGatewayConfig.Clusters, message: alone}
---
name: SC-29 not a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, externalGatewayConfig: [{clusters: [oslo]}]}
expect: {allowed: false, code: 422, field: Spec.ExternalGatewayConfig.Clusters}
---
name: SC-29 two wildcards
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      externalGatewayConfig: [{clusters: ['*']}, {clusters: ['*']}]
expect: {allowed: false, code: 422, field: Spec.ExternalGatewayConfig.Clusters, message: at most once}
---
name: SC-29 a member twice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      clusters: [oslo]
      externalGatewayConfig: [{clusters: [oslo]}, {clusters: [oslo]}]
expect: {allowed: false, code: 422, field: Spec.ExternalGatewayConfig.Clusters, message: at most once}
---
name: SC-22 to SC-29 do not apply without a network
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      sliceSubnet: x
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: lima}]}
      standardQosProfileName: fast
      qosProfileDetails: {bandwidthGuaranteedKbps: 2, bandwidthCeilingKbps: 1}
      externalGatewayConfig: [{clusters: [oslo]}, {clusters: [oslo]}]
expect: {allowed: true}
---
name: SC-33 maxClusters changes
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, maxClusters: 4}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, maxClusters: 5}
expect: {allowed: false, code: 422, field: Spec.MaxClusterCount, message: keep 4}
---
name: SC-33 maxClusters stays
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      maxClusters: 4
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      maxClusters: 4
      rotationInterval: 60
expect: {allowed: true}
---
name: SC-33 comes before SC-24
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      maxClusters: 4
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      qosProfileDetails: {}
      maxClusters: 8
expect: {allowed: false, code: 422, field: Spec.MaxClusterCount}
