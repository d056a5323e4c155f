name: CL-1 a cluster in a project
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}}
expect: {allowed: true}
---
name: CL-1 a namespace that does not exist
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}}
expect: {allowed: false, code: 422, field: metadata.namespace}
---
name: CL-1 the label names another namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-zoo}}}
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}}
expect: {allowed: false, code: 422, field: metadata.namespace, message: not the namespace of a project}
---
name: CL-1 comes before CL-3
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [x]}
expect: {allowed: false, code: 422, field: metadata.namespace}
---
name: CL-1 an outage is not a missing project
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
unavailable: [Namespace]
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}}
expect: {allowed: false, code: 503}
---
name: CL-3 a certain denial stands in an outage
unavailable: [Namespace]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [x]}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-2 both empty
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '', longitude: ''}}}
expect: {allowed: true}
---
name: CL-2 the ends of the ranges
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '-90', longitude: '180'}}}
expect: {allowed: true}
---
name: CL-2 signs and bare points
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '+.5', longitude: '5.'}}}
expect: {allowed: true}
---
name: CL-2 hexadecimal and underscores
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '0x1p4', longitude: '1_0'}}}
expect: {allowed: true}
---
name: CL-2 latitude out of range
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '90.1', longitude: '0'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation, message: latitude}
---
name: CL-2 longitude out of range
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '0', longitude: '-1.81e2'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation, message: longitude}
---
name: CL-2 only one is set
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '', longitude: '10'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation}
---
name: CL-2 a space
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '1 ', longitude: '1'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation}
---
name: CL-2 infinity
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: Inf, longitude: '1'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation}
---
name: CL-2 too large for a number
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: '1e999', longitude: '1'}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation}
---
name: CL-2 NaN, which upstream accepts
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {clusterProperty: {geoLocation: {latitude: NaN, longitude: nan}}}
expect: {allowed: false, code: 422, field: spec.clusterProperty.geoLocation}
---
name: CL-3 every form of address
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, 192.000.002.001, '2001:db8::1', '::ffff:192.0.02.1', '::ffff:c000:201', '::']}
expect: {allowed: true}
---
name: CL-3 nodeIP is not checked
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIP: x}
expect: {allowed: true}
---
name: CL-3 an octet above 255
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, 192.0.2.256]}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 a prefix length
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, 192.0.2.1/32]}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 a zone
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, 'fe80::1%eth0']}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 the empty string
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, '']}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 a lone number
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, '12']}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 nine groups
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, '1:2:3:4:5:6:7:8:9']}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-3 a port
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Cluster
    metadata: {name: oslo, namespace: kubeslice-zoo}
    spec: {nodeIPs: [192.0.2.1, '192.0.2.1:80']}
expect: {allowed: false, code: 422, field: spec.nodeIPs}
---
name: CL-4 in a slice
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata:
    name: blue-oslo
    namespace: kubeslice-zoo
    labels: {worker-cluster: oslo, original-slice-name: blue, project-namespace: kubeslice-zoo}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: Cluster, message: '"blue"'}
---
name: CL-4 in the default slice only
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata:
    name: default-oslo
    namespace: kubeslice-zoo
    labels: {worker-cluster: oslo, original-slice-name: zoo-default-slice, project-namespace: kubeslice-zoo}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: CL-4 the project ends at a second kubeslice-
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata:
    name: default-oslo
    namespace: kubeslice-zoo
    labels: {worker-cluster: oslo, original-slice-name: a--default-slice, project-namespace: kubeslice-a-kubeslice-b}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: CL-4 a worker slice that names no slice
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {worker-cluster: oslo}}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: Cluster}
---
name: CL-4 another cluster is in a slice
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {worker-cluster: oslo, original-slice-name: blue}}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: lima, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: CL-4 an outage does not let a deletion through
unavailable: [WorkerSliceConfig]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster, metadata: {name: oslo, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 503}
