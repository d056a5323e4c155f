# Stand-ins for HNC's CRDs, for the tests and the benchmark. They validate nothing.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hierarchyconfigurations.hnc.x-k8s.io}
spec:
  group: hnc.x-k8s.io
  scope: Namespaced
  names: {kind: HierarchyConfiguration, plural: hierarchyconfigurations}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: subnamespaceanchors.hnc.x-k8s.io}
spec:
  group: hnc.x-k8s.io
  scope: Namespaced
  names: {kind: SubnamespaceAnchor, plural: subnamespaceanchors}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hncconfigurations.hnc.x-k8s.io}
spec:
  group: hnc.x-k8s.io
  scope: Cluster
  names: {kind: HNCConfiguration, plural: hncconfigurations}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hierarchicalresourcequotas.hnc.x-k8s.io}
spec:
  group: hnc.x-k8s.io
  scope: Namespaced
  names: {kind: HierarchicalResourceQuota, plural: hierarchicalresourcequotas}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
