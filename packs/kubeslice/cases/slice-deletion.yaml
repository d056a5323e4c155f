name: SC-36 and SC-37 an empty slice
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {original-slice-name: blue}}
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: green-oslo, namespace: kubeslice-zoo, labels: {original-slice-name: green}}
  spec: {namespaceIsolationProfile: {applicationNamespaces: [shop]}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: ServiceExportConfig
  metadata: {name: db, namespace: kubeslice-zoo}
  spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: true}
---
name: SC-36 it has namespaces
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {original-slice-name: blue}}
  spec: {namespaceIsolationProfile: {applicationNamespaces: [shop]}}
  status: {onboardedAppNamespaces: [{name: shop}]}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: 'Field: ApplicationNamespaces'}
---
name: SC-36 namespaces are still leaving
state:
- apiVersion: worker.kubeslice.io/v1alpha1
  kind: WorkerSliceConfig
  metadata: {name: blue-oslo, namespace: kubeslice-zoo, labels: {original-slice-name: blue}}
  status: {onboardedAppNamespaces: [{name: shop}]}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: 'Field: OnboardedAppNamespaces'}
---
name: SC-36 in an outage
unavailable: [WorkerSliceConfig]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 503}
---
name: SC-37 it has an export
state:
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: ServiceExportConfig
  metadata: {name: db, namespace: kubeslice-zoo, labels: {original-slice-name: blue}}
  spec: {serviceName: db, sliceName: blue, sourceCluster: oslo}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 422, field: ServiceExportConfig, message: '"db"'}
---
name: SC-37 in an outage
unavailable: [ServiceExportConfig]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}
expect: {allowed: false, code: 503}
