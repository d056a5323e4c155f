# Stand-ins for KubeSlice's CRDs: the same names, but any fields, and a status that is written with the rest.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: Cluster, plural: clusters}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: projects.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: Project, plural: projects}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: serviceexportconfigs.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: ServiceExportConfig, plural: serviceexportconfigs}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sliceconfigs.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: SliceConfig, plural: sliceconfigs}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sliceqosconfigs.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: SliceQoSConfig, plural: sliceqosconfigs}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vpnkeyrotations.controller.kubeslice.io}
spec:
  group: controller.kubeslice.io
  scope: Namespaced
  names: {kind: VpnKeyRotation, plural: vpnkeyrotations}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workersliceconfigs.worker.kubeslice.io}
spec:
  group: worker.kubeslice.io
  scope: Namespaced
  names: {kind: WorkerSliceConfig, plural: workersliceconfigs}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workerslicegateways.worker.kubeslice.io}
spec:
  group: worker.kubeslice.io
  scope: Namespaced
  names: {kind: WorkerSliceGateway, plural: workerslicegateways}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
