# The two kinds that the example policies are about. An Export publishes a host on a Slice of clusters.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: slices.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Slice, plural: slices}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: exports.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Export, plural: exports}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
