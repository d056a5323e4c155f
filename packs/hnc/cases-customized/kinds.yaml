name: OBJ-0 a watched kind that the configuration does not name
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: true}
---
name: OBJ-0 one in Remove mode
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps, mode: Remove}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: true}
---
name: OBJ-0 one under its singular, with the mode left out
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmap}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: false, code: 403}
---
name: OBJ-0 a custom kind
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{group: example.com, resource: widgets, mode: AllowPropagate}]}
request:
  object: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: false, code: 403}
---
name: OBJ-0 the mode cannot be read
unavailable: [HNCConfiguration]
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: false, code: 503}
---
name: OBJ-6 under AllowPropagate a source stays at home
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
expect: {allowed: true}
---
name: OBJ-6 unless it opts in with all
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: 'true'}}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 or with a selector
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
request:
  object:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: c, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: a}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 the root certificate never propagates
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: a}}
expect: {allowed: true}
---
name: OBJ-6 nor does a Helm release
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}, type: helm.sh/release.v1}
expect: {allowed: true}
---
name: OBJ-6 another Secret does
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
request:
  object: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}, type: Opaque}
expect: {allowed: false, code: 409}
---
name: HC-10 a propagating kind clashes
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps}]}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: HC-10 an ignored kind does not
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps, mode: Ignore}]}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 the modes cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
unavailable: [HNCConfiguration]
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 503}
---
name: CFG-5 a kind that was ignored starts to propagate
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Propagate}]}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Ignore}]}
expect: {allowed: false, code: 409, message: the ConfigMap c in b would be overwritten by the one in a}
---
name: CFG-5 one that was not named (Q6)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Propagate}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: false, code: 409}
---
name: CFG-5 with the mode left out (Q6)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Remove}]}
expect: {allowed: false, code: 409}
---
name: CFG-5 from AllowPropagate to Propagate (Q6)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Propagate}]}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
expect: {allowed: false, code: 409}
---
name: CFG-5 in a new configuration
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
expect: {allowed: false, code: 409}
---
name: CFG-5 AllowPropagate spares a source that does not opt in
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: true}
---
name: CFG-5 but not one that does
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: AllowPropagate}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: false, code: 409}
---
name: CFG-5 a selector leaves the descendant out
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: '!b'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: true}
---
name: CFG-5 a kind that propagates already, and draws no warning
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps, mode: Propagate}]}
expect: {allowed: true, warnings: 0}
---
name: CFG-5 the trees cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
unavailable: [Namespace]
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: false, code: 503}
---
name: CFG-5 the objects cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b}}
unavailable: [ConfigMap]
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: configmaps}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: false, code: 503}
---
name: CFG-5 a descendant that is no longer managed loses nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: c
    labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: a}}
- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: c}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect: {allowed: true}
