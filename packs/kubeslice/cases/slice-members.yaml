name: SC-1 to SC-9 a valid slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status:
    registrationStatus: Registered
    nodeIPs: [192.0.2.1]
    networkPresent: true
    cniSubnet: [10.244.0.0/16]
    clusterHealth: {clusterHealthStatus: Normal}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: true}
---
name: SC-1 outside a project
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: metadata.namespace}
---
name: SC-1 in an outage
unavailable: [Namespace]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
expect: {allowed: false, code: 503}
---
name: SC-2 a repeated member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, oslo]}
expect: {allowed: false, code: 422, field: Spec.Clusters, message: once}
---
name: SC-3 an unknown member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima]}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[1]', message: no Cluster "lima"}
---
name: SC-3 an added member is unknown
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
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Spec.Clusters}
---
name: SC-3 an old member is gone
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[0]'}
---
name: SC-3 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
unavailable: [Cluster]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 503}
---
name: SC-4 a member with no status
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[0]', message: registering}
---
name: SC-4 an added member is pending
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Pending, nodeIPs: [192.0.2.1]}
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
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Spec.Clusters, message: registering}
---
name: SC-4 and SC-5 an old member may be unwell
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Failed, nodeIPs: [192.0.2.1], clusterHealth: {clusterHealthStatus: Warning}}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: true}
---
name: SC-5 health with no verdict
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], clusterHealth: {lastUpdated: '2026-01-01T00:00:00Z'}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[0]', message: not healthy}
---
name: SC-5 an added member is unhealthy
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], clusterHealth: {clusterHealthStatus: Warning}}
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
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Spec.Clusters, message: not healthy}
---
name: SC-5 an added member reports no health, which crashes upstream
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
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
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: true}
---
name: SC-6 node IPs in the spec are enough
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  spec: {nodeIPs: [192.0.2.1]}
  status: {registrationStatus: Registered}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}
expect: {allowed: true}
---
name: SC-6 of the first member comes before SC-3 of the second
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima]}
expect: {allowed: false, code: 422, field: Status.NodeIPs}
---
name: SC-7 no network
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[0]', message: no slice network}
---
name: SC-8 no CNI subnet
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: []}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Status.CniSubnet}
---
name: SC-9 a CNI subnet inside that of the slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: ['fd00::/8', 10.7.3.1/24]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Spec.SliceSubnet}
---
name: SC-9 a CNI subnet around that of the slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.0.0.0/8]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: false, code: 422, field: Spec.SliceSubnet}
---
name: SC-9 text that is not a CIDR overlaps nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], networkPresent: true, cniSubnet: [10.7.0.0]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, clusters: [oslo]}
expect: {allowed: true}
---
name: SC-7 to SC-9 do not apply without a network
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], cniSubnet: [10.0.0.0/8]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo], sliceSubnet: 10.7.0.0/16}
expect: {allowed: true}
