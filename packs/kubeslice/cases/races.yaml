# The rules that leave no gap while the controller or a finalizer is at work.
name: SC-37 a new export has no label yet
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: ServiceExportConfig,
   metadata: {name: db, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T11:59:00Z'},
   spec: {sliceName: blue}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: false, code: 422, field: 'ServiceExportConfig'}
---
name: SC-37 nor has one that was just edited
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: ServiceExportConfig,
   metadata: {name: db, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T10:00:00Z', managedFields: [{time: '2027-01-01T11:30:00Z'}]},
   spec: {sliceName: blue}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: false, code: 422, field: 'ServiceExportConfig'}
---
name: SC-37 after an hour only the label counts
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: ServiceExportConfig,
   metadata: {name: db, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T10:00:00Z'},
   spec: {sliceName: blue}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: true}
---
name: SC-37 a new export that is being deleted
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: ServiceExportConfig,
   metadata: {name: db, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T11:59:00Z', deletionTimestamp: '2027-01-01T11:59:30Z'},
   spec: {sliceName: blue}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: true}
---
name: CL-4 a new member has no worker slice yet
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: blue, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T11:59:00Z'},
   spec: {clusters: [oslo]}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
     metadata: {name: oslo, namespace: kubeslice-zoo},
     spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
expect: {allowed: false, code: 422, field: 'Cluster'}
---
name: CL-4 a new member of the default slice
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: zoo-default-slice, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T11:59:00Z'},
   spec: {clusters: [oslo]}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
     metadata: {name: oslo, namespace: kubeslice-zoo},
     spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
expect: {allowed: true}
---
name: CL-4 the slices cannot be read
unavailable: [SliceConfig]
request:
  operation: DELETE
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
     metadata: {name: oslo, namespace: kubeslice-zoo},
     spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
expect: {allowed: false, code: 503}
---
name: CL-4 a cluster that is being deleted joins no slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo, deletionTimestamp: '2027-01-01T11:59:30Z'},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}}
expect: {allowed: false, code: 422, field: 'Spec.Clusters[0]'}
---
name: CL-4 but may stay in one
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo, deletionTimestamp: '2027-01-01T11:59:30Z'},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
request:
  operation: UPDATE
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}}
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo]}}
expect: {allowed: true}
---
name: QS-3 a new slice has no worker slices yet
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: blue, namespace: kubeslice-zoo, creationTimestamp: '2027-01-01T11:59:00Z'},
   spec: {standardQosProfileName: fast}}
request:
  operation: DELETE
  time: '2027-01-01T12:00:00Z'
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceQoSConfig,
     metadata: {name: fast, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: false, code: 422, field: 'SliceQoSConfig'}
---
name: QS-3 the slices cannot be read
unavailable: [SliceConfig]
request:
  operation: DELETE
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceQoSConfig,
     metadata: {name: fast, namespace: kubeslice-zoo},
     spec: {}}
expect: {allowed: false, code: 503}
---
name: QS-3 a profile that is being deleted gets no new slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceQoSConfig,
   metadata: {name: fast, namespace: kubeslice-zoo, deletionTimestamp: '2027-01-01T11:59:30Z'},
   spec: {}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, standardQosProfileName: fast}}
expect: {allowed: false, code: 422, field: 'Spec.StandardQosProfileName'}
---
name: PR-7 a project that is being deleted gets no new slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project,
   metadata: {name: zoo, namespace: kubeslice-controller, deletionTimestamp: '2027-01-01T11:59:30Z'},
   spec: {}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network}}
expect: {allowed: false, code: 422, field: 'metadata.namespace'}
---
name: PR-7 the project cannot be read
unavailable: [Project]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network}}
expect: {allowed: false, code: 503}
---
name: SC-14 another slice lists the namespace, and no worker has reported it
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: green, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
expect: {allowed: false, code: 422, field: 'Spec.NamespaceIsolationProfile.ApplicationNamespaces'}
---
name: SC-14 it lists the namespace for another cluster
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: green, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [oslo]}]}}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
expect: {allowed: true}
---
name: SC-14 the default slice lists it
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: zoo-default-slice, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
expect: {allowed: true}
---
name: SC-14 the default slice takes what no worker has reported
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: green, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: zoo-default-slice, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
expect: {allowed: true}
---
name: SC-14 a new member comes under "*"
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: green, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
request:
  operation: UPDATE
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}}}
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}}}
expect: {allowed: false, code: 422, field: 'Spec.NamespaceIsolationProfile.ApplicationNamespaces'}
---
name: SC-14 a slice keeps what it had
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
   metadata: {name: green, namespace: kubeslice-zoo},
   spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
     namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
request:
  operation: UPDATE
  oldObject:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima, oslo]}]}}}
expect: {allowed: true}
---
name: SC-14 the other slices cannot be read
unavailable: [SliceConfig]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: oslo, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: Cluster,
   metadata: {name: lima, namespace: kubeslice-zoo},
   spec: {nodeIPs: [192.0.2.1]}, status: {registrationStatus: Registered}}
request:
  object:
    {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig,
     metadata: {name: blue, namespace: kubeslice-zoo},
     spec: {overlayNetworkDeploymentMode: no-network, clusters: [oslo, lima],
       namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}}}
expect: {allowed: false, code: 503}
