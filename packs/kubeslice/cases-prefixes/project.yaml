name: PR-1 the controller is in another namespace
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: hub}}}
expect: {allowed: true}
---
name: PR-5 prefixes that end in a dash
state: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: user-ro-ann, namespace: team-zoo}}]
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: hub}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: hub}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readOnly}
---
name: PR-7 a prefix that ends in a dash
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: team-zoo}}]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: hub}}
expect: {allowed: false, code: 422, field: Project}
