name: CFG-5 the default ServiceAccount cannot be renamed or deleted
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: serviceaccounts}]}
expect:
  allowed: false
  code: 409
  message: >-
    by the one in a; annotate the one in a with propagate.hnc.x-k8s.io/none=true, or use the mode AllowPropagate
---
name: CFG-5 the annotation that it advises is enough
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'true'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: serviceaccounts}]}
expect: {allowed: true}
---
name: CFG-5 so is the mode
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: serviceaccounts, mode: AllowPropagate}]}
expect: {allowed: true}
---
name: CFG-5 an annotation that must give way is named
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: 'true'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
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
    rename or delete one of them, or annotate the one in a with propagate.hnc.x-k8s.io/none=true
    in place of propagate.hnc.x-k8s.io/all
---
name: HC-10 the default ServiceAccount cannot be renamed or deleted
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: serviceaccounts}]}}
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
    by the one in a; annotate the one in a with propagate.hnc.x-k8s.io/none=true
---
name: HC-10 the annotation that it advises is enough
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'true'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: serviceaccounts}]}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: OBJ-6 the default ServiceAccount cannot be renamed or deleted
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: serviceaccounts}]}}
request:
  object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a}}
expect:
  allowed: false
  code: 409
  message: >-
    in b; leave them out with propagate.hnc.x-k8s.io/treeSelect
---
name: OBJ-6 an annotation that must give way is named
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: 'true'}}}
expect:
  allowed: false
  code: 409
  message: >-
    rename it, delete those, or leave them out with propagate.hnc.x-k8s.io/treeSelect
    in place of propagate.hnc.x-k8s.io/all
