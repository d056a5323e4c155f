name: QS-1 and QS-2 a guarantee equal to the ceiling
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: true}
---
name: QS-1 outside a project
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 422, field: metadata.namespace}
---
name: QS-1 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
unavailable: [Namespace]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 503}
---
name: QS-2 no spec
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceQoSConfig, metadata: {name: fast, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: QS-2 a guarantee above the ceiling
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 2, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 422, field: Spec.BandwidthGuaranteedKbps}
---
name: QS-3 in use
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {standard-qos-profile: fast}}
  spec: {sliceName: blue}
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: green-oslo, namespace: kubeslice-zoo, labels: {standard-qos-profile: fast}}
  spec: {sliceName: green}
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 422, field: SliceQoSConfig, message: 'blue, green'}
---
name: QS-3 only a SliceConfig names it
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: SliceConfig
  metadata: {name: blue, namespace: kubeslice-zoo}
  spec: {standardQosProfileName: fast}
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: true}
---
name: QS-3 in an outage
unavailable: [WorkerSliceConfig]
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceQoSConfig
    metadata: {name: fast, namespace: kubeslice-zoo}
    spec: {bandwidthGuaranteedKbps: 1, bandwidthCeilingKbps: 1}
expect: {allowed: false, code: 503}
