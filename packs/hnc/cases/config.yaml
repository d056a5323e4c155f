name: CFG-1 the configuration cannot be deleted
request:
  operation: DELETE
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: []}}
expect: {allowed: false, code: 403}
---
name: CFG-1 one of another name can
request:
  operation: DELETE
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: stray}, spec: {resources: []}}
expect: {allowed: true}
---
name: CFG-2 an unknown resource
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}, {resource: widgets}]}
expect: {allowed: false, code: 422, field: 'spec.resources[1]', message: no such resource}
---
name: CFG-2 a resource in the wrong group
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{group: apps, resource: secrets}]}
expect: {allowed: false, code: 422}
---
name: CFG-2 a cluster-scoped resource
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: nodes}]}
expect: {allowed: false, code: 422, message: not namespaced}
---
name: CFG-2 to 4 a plural, a singular and one without its group
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}, {group: networking.k8s.io, resource: networkpolicy}, {resource: deployments}]}
expect: {allowed: true}
---
name: CFG-2 discovery is down
unavailable: [APIResource]
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect: {allowed: false, code: 503}
---
name: CFG-3 the mode of RoleBindings is fixed
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{group: rbac.authorization.k8s.io, resource: rolebinding, mode: Ignore}]}
expect: {allowed: false, code: 422, message: always propagate}
---
name: CFG-4 one kind under two names
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}, {resource: secret}]}
expect: {allowed: false, code: 422, field: 'spec.resources[1]'}
---
name: A kind that is not watched draws a warning
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}]}
expect: {allowed: true, message: does not watch secrets, warnings: 1}
---
name: CFG-2 to 4 the first bad entry is named, whichever rule it breaks
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: roles}, {resource: widgets}]}
expect: {allowed: false, code: 422, field: 'spec.resources[0]', message: always propagate}
---
name: CFG-2 to 4 a repeat before a cluster-scoped resource
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: secrets}, {resource: Secret}, {resource: nodes}]}
expect: {allowed: false, code: 422, field: 'spec.resources[1]'}
---
name: CFG-3 draws no advice to watch Roles
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{group: rbac.authorization.k8s.io, resource: roles}]}
expect: {allowed: false, code: 422, warnings: 0}
---
name: EX-1 the controller may write any configuration
request:
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HNCConfiguration
    metadata: {name: config}
    spec: {resources: [{resource: widgets}]}
expect: {allowed: true, warnings: 0}
