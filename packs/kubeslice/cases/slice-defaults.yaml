name: DF-1 a networked slice gets the cipher, and keeps unknown fields
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, future: 1}
expect:
  allowed: true
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, future: 1, vpnConfig: {cipher: AES-256-CBC}}
---
name: DF-1 a cipher is kept
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, vpnConfig: {cipher: AES-128-CBC}}
expect:
  allowed: true
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {sliceSubnet: 10.7.0.0/16, sliceGatewayProvider: {}, qosProfileDetails: {}, vpnConfig: {cipher: AES-128-CBC}}
---
name: DF-2 a slice without a network loses its VPN
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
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
name: DF-2 and gets none
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kubeslice-zoo, labels: {kubeslice-controller-resource-name: Project-kubeslice-zoo}}}
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
expect:
  allowed: true
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    metadata: {name: blue, namespace: kubeslice-zoo}
    spec: {overlayNetworkDeploymentMode: no-network}
