name: VK-1 to VK-3 a valid rotation
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: true}
---
name: VK-1 no slice name
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}]
request:
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: VpnKeyRotation, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 403, message: set spec.sliceName}
---
name: VK-2 named after something else
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: green, namespace: kubeslice-zoo}}]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: green}
expect: {allowed: false, code: 403, message: after its slice}
---
name: VK-3 no such slice
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: false, code: 403, message: no SliceConfig}
---
name: VK-3 in an outage
unavailable: [SliceConfig]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: false, code: 503}
---
name: VK-1 to VK-3 are not checked on update
request:
  operation: UPDATE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: VpnKeyRotation, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: VK-4 the slice is alive
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}]
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: false, code: 403, message: still needs}
---
name: VK-4 the slice is being deleted
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: SliceConfig
  metadata: {name: blue, namespace: kubeslice-zoo, deletionTimestamp: '2026-01-01T00:00:00Z'}
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: true}
---
name: VK-4 the slice is gone
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: true}
---
name: VK-4 in an outage
unavailable: [SliceConfig]
request:
  operation: DELETE
  oldObject:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: VpnKeyRotation
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceName: blue}
expect: {allowed: false, code: 503}
