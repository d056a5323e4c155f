name: SE-1 to SE-6 a valid export
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: true}
---
name: SE-1 outside a project
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
expect: {allowed: false, code: 422, field: metadata.namespace}
---
name: SE-1 is not checked on update
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: true}
---
name: SE-2 no such slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: false, code: 422, field: Spec.SliceName, message: no SliceConfig "blue"}
---
name: SE-2 no spec
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
expect: {allowed: false, code: 422, field: Spec.SliceName}
---
name: SE-2 a slice that is being deleted takes no new export
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: SliceConfig
  metadata: {name: blue, namespace: kubeslice-zoo, deletionTimestamp: '2026-01-01T00:00:00Z'}
  spec: {clusters: [oslo]}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
expect: {allowed: false, code: 422, field: Spec.SliceName}
---
name: SE-2 removing a finalizer after the slice is gone, which upstream refuses
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo, deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [example.com/hold]}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo, deletionTimestamp: '2026-01-01T00:00:00Z'}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
expect: {allowed: true}
---
name: SE-3 no such cluster
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
expect: {allowed: false, code: 422, field: Spec.SourceCluster}
---
name: SE-4 the source is not a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: lima, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: lima}
expect: {allowed: false, code: 422, field: Spec.Cluster}
---
name: SE-4 a slice with no spec
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
expect: {allowed: false, code: 422, field: Spec.Cluster}
---
name: SE-5 an endpoint in an unknown cluster
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}, {cluster: lima}]}
expect:
  allowed: false
  code: 422
  field: Spec.ServiceDiscoveryEndpoints.Cluster
  message: 'endpoint 1: this project has no Cluster'
---
name: SE-5 an endpoint with no cluster
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{port: 80}]}
expect: {allowed: false, code: 422, field: Spec.ServiceDiscoveryEndpoints.Cluster}
---
name: SE-6 an endpoint outside the slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: lima, namespace: kubeslice-zoo}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: lima}]}
expect: {allowed: false, code: 422, field: Spec.ServiceDiscoveryEndpoints.Cluster, message: is not in the slice}
---
name: SE-1 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
unavailable: [Namespace]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: false, code: 503}
---
name: SE-2 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
unavailable: [SliceConfig]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: false, code: 503}
---
name: SE-3 and SE-5 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}, spec: {clusters: [oslo]}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
unavailable: [Cluster]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    metadata: {name: db, namespace: kubeslice-zoo}
    spec: {serviceName: db, sliceName: blue, sourceCluster: oslo, serviceDiscoveryEndpoints: [{cluster: oslo}]}
expect: {allowed: false, code: 503}
