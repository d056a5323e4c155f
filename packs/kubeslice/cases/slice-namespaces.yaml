name: SC-10 to SC-19 valid entries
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile:
        applicationNamespaces: [{namespace: shop, clusters: ['*']}, {namespace: Bank-2, clusters: [oslo]}]
        allowedNamespaces: [{namespace: shop, clusters: [oslo]}, {namespace: dns, clusters: ['*']}]
expect: {allowed: true}
---
name: SC-10 no clusters
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop}]}}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters}
---
name: SC-10 an empty entry, which crashes upstream
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, namespaceIsolationProfile: {applicationNamespaces: [{}]}}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters}
---
name: SC-11 no namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{clusters: ['*']}, {namespace: shop}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Namespace}
---
name: SC-12 a repeated cluster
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [oslo, oslo]}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters, message: once}
---
name: SC-13 a wildcard in the default slice
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: zoo-default-slice, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters, message: default slice}
---
name: SC-13 named clusters in the default slice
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
    metadata: {name: zoo-default-slice, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [oslo]}]}
expect: {allowed: true}
---
name: SC-14 another slice holds it in a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status: {registrationStatus: Registered, nodeIPs: [192.0.2.1], namespaces: [{name: shop, sliceName: green}]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces, message: '"shop" in oslo'}
---
name: SC-14 in a cluster that is no member comes before SC-17
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: lima, namespace: kubeslice-zoo}
  status: {namespaces: [{name: shop, sliceName: green}]}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces}
---
name: SC-14 held by this slice, the default slice or none
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
- apiVersion: controller.kubeslice.io/v1alpha1
  kind: Cluster
  metadata: {name: oslo, namespace: kubeslice-zoo}
  status:
    registrationStatus: Registered
    nodeIPs: [192.0.2.1]
    namespaces: [{name: a, sliceName: blue}, {name: b, sliceName: zoo-default-slice}, {name: c}, {name: d, sliceName: green}]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile:
        applicationNamespaces: [{namespace: a, clusters: ['*']}, {namespace: b, clusters: ['*']}, {namespace: c, clusters: ['*']}]
expect: {allowed: true}
---
name: SC-14 in an outage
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}]}
expect: {allowed: false, code: 503}
---
name: SC-15 a repeated cluster comes before SC-16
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile:
        applicationNamespaces: [{namespace: a_b, clusters: ['*']}]
        allowedNamespaces: [{namespace: dns, clusters: [oslo, oslo]}]
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Clusters}
---
name: SC-16 a dot
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: a.b, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Namespace, message: letters}
---
name: SC-16 a repeated namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: ['*']}, {namespace: shop, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Namespace, message: twice}
---
name: SC-17 a wildcard beside a member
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [oslo, '*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters, message: alone}
---
name: SC-17 of the first entry comes before SC-16 of the second
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {applicationNamespaces: [{namespace: shop, clusters: [lima]}, {namespace: a.b, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.ApplicationNamespaces.Clusters}
---
name: SC-18 no namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, namespaceIsolationProfile: {allowedNamespaces: [{clusters: ['*']}]}}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Namespace}
---
name: SC-18 an empty entry
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, namespaceIsolationProfile: {allowedNamespaces: [{}]}}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Namespace}
---
name: SC-18 a dot
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network, namespaceIsolationProfile: {allowedNamespaces: [{namespace: a.b}]}}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Namespace, message: letters}
---
name: SC-18 no clusters
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {allowedNamespaces: [{namespace: dns, clusters: ['*']}, {namespace: dns}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Clusters}
---
name: SC-18 a repeated namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {allowedNamespaces: [{namespace: dns, clusters: ['*']}, {namespace: dns, clusters: ['*']}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Namespace, message: twice}
---
name: SC-19 a wildcard beside a member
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
    spec:
      overlayNetworkDeploymentMode: no-network
      clusters: [oslo]
      namespaceIsolationProfile: {allowedNamespaces: [{namespace: dns, clusters: ['*', oslo]}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Clusters}
---
name: SC-19 not a member
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec:
      overlayNetworkDeploymentMode: no-network
      namespaceIsolationProfile: {allowedNamespaces: [{namespace: dns, clusters: [lima]}]}
expect: {allowed: false, code: 422, field: Spec.NamespaceIsolationProfile.AllowedNamespaces.Clusters}
