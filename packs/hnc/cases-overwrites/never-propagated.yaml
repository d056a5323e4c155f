name: OBJ-6 a service-account token overwrites nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}, type: kubernetes.io/service-account-token}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}, type: kubernetes.io/service-account-token}
expect: {allowed: true}
---
name: OBJ-6 nor does a source with a finalizer
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, finalizers: [example.com/hold]}}
expect: {allowed: true}
---
name: OBJ-6 a finalizer does not protect the object in the descendant
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b, finalizers: [example.com/hold]}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}}
expect:
  allowed: false
  code: 409
  message: >-
    overwrite the Secret
---
name: HC-10 a service-account token overwrites nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}, type: kubernetes.io/service-account-token}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}, type: kubernetes.io/service-account-token}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 nor does a source with a finalizer
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, finalizers: [example.com/hold]}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 a finalizer does not protect the object in the descendant
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b, finalizers: [example.com/hold]}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect:
  allowed: false
  code: 409
  message: >-
    overwritten by the one in a
---
name: CFG-5 a service-account token overwrites nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}, type: kubernetes.io/service-account-token}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}, type: kubernetes.io/service-account-token}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect: {allowed: true}
---
name: CFG-5 nor does a source with a finalizer
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, finalizers: [example.com/hold]}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect: {allowed: true}
---
name: CFG-5 a finalizer does not protect the object in the descendant
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b, finalizers: [example.com/hold]}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect:
  allowed: false
  code: 409
  message: >-
    overwritten by the one in a
---
name: OBJ-6 removing the last finalizer sets the source free
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}}
  oldObject: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, finalizers: [example.com/hold]}}
expect:
  allowed: false
  code: 409
  message: >-
    this would overwrite the Secret
---
name: OBJ-6 unless it is being deleted
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, deletionTimestamp: '2025-01-01T00:00:00Z'}}
  oldObject: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, deletionTimestamp: '2025-01-01T00:00:00Z', finalizers: [example.com/hold]}}
expect: {allowed: true}
---
name: OBJ-6 only Kubernetes' own ConfigMap is kept at home by its name
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: configmaps, group: example.com}]}}
request:
  object: {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: a}}
expect:
  allowed: false
  code: 409
  message: >-
    this would overwrite the ConfigMap
