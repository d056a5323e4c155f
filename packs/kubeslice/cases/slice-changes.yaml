name: SC-30 a slice gains a network, and SC-31 to SC-33 do not apply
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
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, maxClusters: 4, sliceType: Other}
expect: {allowed: true}
---
name: SC-30 a slice loses its network
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
expect: {allowed: false, code: 422, field: Spec.OverlayNetworkDeploymentMode}
---
name: SC-30 from one kind of network to the other
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, overlayNetworkDeploymentMode: multi-network}
expect: {allowed: false, code: 422, field: Spec.OverlayNetworkDeploymentMode}
---
name: SC-31 nothing immutable changes
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, vpnConfig: {cipher: AES-128-CBC}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      vpnConfig: {cipher: AES-128-CBC}
      rotationInterval: 40
expect: {allowed: true}
---
name: SC-31 the subnet comes first
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.8.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, sliceType: Other}
expect: {allowed: false, code: 422, field: Spec.SliceSubnet}
---
name: SC-31 the type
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
    spec: {overlayNetworkDeploymentMode: no-network, sliceType: Other}
expect: {allowed: false, code: 422, field: Spec.SliceType}
---
name: SC-31 the gateway type
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {sliceGatewayType: Wireguard}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayType}
---
name: SC-31 the CA type
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {sliceCaType: Other}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceCaType}
---
name: SC-31 a provider is added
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
    spec: {overlayNetworkDeploymentMode: no-network, sliceGatewayProvider: {sliceCaType: Other}}
expect: {allowed: true}
---
name: SC-31 the IPAM type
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
    spec: {overlayNetworkDeploymentMode: no-network, sliceIpamType: Other}
expect: {allowed: false, code: 422, field: Spec.SliceIpamType}
---
name: SC-31 the cipher is left out, so DF-1 would change it
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, vpnConfig: {cipher: AES-128-CBC}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
expect: {allowed: false, code: 422, field: Spec.VPNConfig.Cipher, message: keep "AES-128-CBC"}
---
name: SC-31 a cipher is set for the first time
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, vpnConfig: {cipher: AES-128-CBC}}
expect: {allowed: true}
---
name: SC-31 DF-2 removes a stored cipher, which crashes upstream
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, vpnConfig: {cipher: AES-128-CBC}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, vpnConfig: {cipher: AES-128-CBC}}
expect:
  allowed: true
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
---
name: SC-32 NodePort becomes LoadBalancer
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: LoadBalancer, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: true}
---
name: SC-32 LoadBalancer becomes NodePort
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*', type: LoadBalancer, protocol: UDP}]}
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: UDP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: keep LoadBalancer}
---
name: SC-32 the protocol changes
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: UDP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: keep TCP}
---
name: SC-32 the later old entry counts
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider:
        sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: UDP}, {cluster: '*', type: NodePort, protocol: TCP}]
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: true}
---
name: SC-32 an old member without an entry ran on UDP
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: oslo, type: NodePort, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: keep UDP}
---
name: SC-32 the old wildcard does not bind a new member
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*', type: LoadBalancer, protocol: UDP}]}
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider:
        sliceGatewayServiceType:
        - {cluster: '*', type: LoadBalancer, protocol: UDP}
        - {cluster: lima, type: NodePort, protocol: TCP}
      qosProfileDetails: {}
      clusters: [oslo, lima]
expect: {allowed: true}
---
name: SC-32 a wildcard with an exception stays as it is
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider:
        sliceGatewayServiceType: [{cluster: '*', type: NodePort, protocol: UDP}, {cluster: oslo, type: NodePort, protocol: TCP}]
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider:
        sliceGatewayServiceType: [{cluster: '*', type: NodePort, protocol: UDP}, {cluster: oslo, type: NodePort, protocol: TCP}]
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: true}
---
name: SC-32 a change through the wildcard, which upstream accepts
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.244.0.0/16]}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*', type: LoadBalancer, protocol: UDP}]}
      qosProfileDetails: {}
      clusters: [oslo]
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{cluster: '*', type: NodePort, protocol: TCP}]}
      qosProfileDetails: {}
      clusters: [oslo]
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: '"oslo"'}
---
name: SC-32 leaves an entry with no cluster to SC-25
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
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {sliceGatewayServiceType: [{protocol: TCP}]}
      qosProfileDetails: {}
expect: {allowed: false, code: 422, field: Spec.SliceGatewayProvider.SliceGatewayServiceType, message: entry 0}
---
name: SC-31 comes before SC-2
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
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      sliceSubnet: 10.7.0.0/16
      sliceGatewayProvider: {}
      qosProfileDetails: {}
      sliceType: Other
      clusters: [oslo, oslo]
expect: {allowed: false, code: 422, field: Spec.SliceType}
