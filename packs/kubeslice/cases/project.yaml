name: PR-1 to PR-4 a valid project
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zzzzzzzzzzzzzzzzzzzzzzzzzzzzzz, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [Al, a.b-c], readWrite: [bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb]}}
expect: {allowed: true}
---
name: PR-1 in another namespace
request: {object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: a.b, namespace: default}}}
expect: {allowed: false, code: 422, field: namespace}
---
name: PR-2 a dot
request:
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: a.b, namespace: kubeslice-controller}}
expect: {allowed: false, code: 422, field: name, message: dots}
---
name: PR-3 31 characters
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz, namespace: kubeslice-controller}
expect: {allowed: false, code: 422, field: name, message: '30'}
---
name: PR-1 to PR-3 are not checked on update
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: a.b, namespace: default}}
  object: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: a.b, namespace: default}}
expect: {allowed: true}
---
name: PR-4 one character, and readOnly comes first
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [a], readWrite: [b]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readOnly}
---
name: PR-4 a final dash
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readWrite: [ann-]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readWrite}
---
name: PR-4 65 characters
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readWrite: [bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readWrite}
---
name: PR-4 a name that no object can have
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [a/b]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readOnly}
---
name: PR-5 and PR-6 the project owns both
state:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: kubeslice-rbac-ro-ann
    namespace: kubeslice-zoo
    labels: {kubeslice-resource-owner: kubeslice-controller, kubeslice-controller-resource-name: Project-zoo}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: kubeslice-rbac-ro-ann
    namespace: kubeslice-zoo
    labels: {kubeslice-resource-owner: kubeslice-controller, kubeslice-controller-resource-name: Project-zoo}
  roleRef: {kind: Role, name: any}
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: true}
---
name: PR-5 an account without labels, before PR-6 and PR-4
state:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: kubeslice-rbac-rw-ann, namespace: kubeslice-zoo}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: kubeslice-rbac-ro-bob, namespace: kubeslice-zoo}
  roleRef: {kind: Role, name: any}
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [x, bob], readWrite: [ann]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readWrite}
---
name: PR-5 an account of another project
state:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: kubeslice-rbac-ro-ann
    namespace: kubeslice-zoo
    labels: {kubeslice-resource-owner: kubeslice-controller, kubeslice-controller-resource-name: Project-farm}
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: false, code: 422, field: spec.serviceAccount.readOnly}
---
name: PR-5 is not checked on creation
state: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: kubeslice-rbac-ro-ann, namespace: kubeslice-zoo}}]
request:
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: true}
---
name: PR-6 a foreign binding
state:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: kubeslice-rbac-ro-ann, namespace: kubeslice-zoo}
  roleRef: {kind: Role, name: any}
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: false, code: 422, field: spec.roleBinding.readOnly}
---
name: PR-5 in an outage
unavailable: [ServiceAccount]
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: false, code: 503}
---
name: PR-6 in an outage
unavailable: [RoleBinding]
request:
  operation: UPDATE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
  object:
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    metadata: {name: zoo, namespace: kubeslice-controller}
    spec: {serviceAccount: {readOnly: [ann]}}
expect: {allowed: false, code: 503}
---
name: PR-7 only the default slice is left
state:
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: zoo-default-slice, namespace: kubeslice-zoo}}
- {apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-farm}}
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
expect: {allowed: true}
---
name: PR-7 a slice is left
state: [{apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, metadata: {name: blue, namespace: kubeslice-zoo}}]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
expect: {allowed: false, code: 422, field: Project, message: kubeslice-zoo/blue}
---
name: PR-7 in an outage
unavailable: [SliceConfig]
request:
  operation: DELETE
  oldObject: {apiVersion: controller.kubeslice.io/v1alpha1, kind: Project, metadata: {name: zoo, namespace: kubeslice-controller}}
expect: {allowed: false, code: 503}
