name: WC-1 the octet is set for the first time
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 1}
expect: {allowed: true}
---
name: WC-1 the octet stays
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 1}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 1, sliceName: blue}
expect: {allowed: true}
---
name: WC-1 an octet of 0 changes
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 0}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 1}
expect: {allowed: false, code: 422, field: Spec.Octet, message: keep 0}
---
name: WC-1 the octet is removed, which crashes upstream
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {octet: 1}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
expect: {allowed: false, code: 422, field: Spec.Octet}
---
name: WG-1 absent is 0
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
    spec: {gatewayNumber: 0}
expect: {allowed: true}
---
name: WG-1 the number is set later
request:
  operation: UPDATE
  oldObject:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
    spec: {gatewayNumber: 1}
expect: {allowed: false, code: 422, field: Spec.GatewayNumber}
---
name: DF-3 a worker slice with no spec
request:
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
expect:
  allowed: true
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec:
      sliceGatewayProvider:
        sliceGatewayType: OpenVPN
        sliceCaType: Local
        sliceGatewayServiceType: NodePort
        sliceGatewayProtocol: UDP
      qosProfileDetails: {queueType: HTB}
      namespaceIsolationProfile: {isolationEnabled: false}
      externalGatewayConfig: {ingress: {}, egress: {}, nsIngress: {}, vpcServiceAccess: {ingress: {}, egress: {}}}
---
name: DF-3 parts that are there stay as they are
request:
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec: {sliceGatewayProvider: {sliceGatewayProtocol: TCP}, externalGatewayConfig: {}, future: 1}
expect:
  allowed: true
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    metadata: {name: blue-oslo, namespace: kubeslice-zoo}
    spec:
      sliceGatewayProvider: {sliceGatewayProtocol: TCP}
      qosProfileDetails: {queueType: HTB}
      namespaceIsolationProfile: {isolationEnabled: false}
      externalGatewayConfig: {}
      future: 1
---
name: DF-3 other kinds are left alone
request:
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
expect:
  allowed: true
  object:
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceGateway
    metadata: {name: blue-oslo-lima, namespace: kubeslice-zoo}
