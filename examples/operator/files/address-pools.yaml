---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    doorward.dev/aggregate-to: doorward
    doorward.dev/pack: address-pools
  name: doorward-pack-address-pools
rules:
- apiGroups:
  - ipam.example.com
  resources:
  - addressclaims
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ipam.example.com
  resources:
  - addresspools
  verbs:
  - get
  - list
  - watch
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-advice
spec:
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - addressclaims
      - addresspools
  params:
    leaseTime: 12h
    namespaces: []
  validationActions:
  - Warn
  validations:
  - expression: "!isDuration(variables.leaseTime) || duration(variables.leaseTime) >= duration('1m')"
    fieldPath: spec.leaseTime
    message: a lease of under a minute is renewed very often
    name: long-enough
  variables:
  - expression: object.spec.?leaseTime.orValue('')
    name: leaseTime
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-claim
spec:
  lookups:
  - apiVersion: ipam.example.com/v1
    consistency: Serializable
    fields:
    - metadata.deletionTimestamp
    - spec.addresses
    kind: AddressPool
    name: pools
  - apiVersion: ipam.example.com/v1
    fields:
    - spec.pool
    indexes:
      pool: "[object.metadata.namespace + '/' + object.spec.pool]"
    kind: AddressClaim
    name: claims
    optional: true
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - addressclaims
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - DELETE
      resources:
      - addresspools
  params:
    leaseTime: 12h
    namespaces: []
  validations:
  - expression: request.operation != 'UPDATE' || object.spec.pool == oldObject.spec.pool
    fieldPath: spec.pool
    message: cannot be changed
    name: pool-is-immutable
  - expression: request.operation != 'CREATE' || variables.pool.hasValue() && !has(variables.pool.value().metadata.deletionTimestamp)
    fieldPath: spec.pool
    messageExpression: "'no AddressPool is called ' + object.spec.pool"
    name: pool-exists
  - expression: |-
      request.operation == 'DELETE' || !has(object.spec.address) || request.operation == 'UPDATE' && oldObject.spec.?address == object.spec.?address || isIP(object.spec.address) && variables.pool.?spec.addresses.orValue([]).exists(range,
        isIPRange(range) && ipRange(range).containsIP(object.spec.address))
    fieldPath: spec.address
    message: must be one of the pool's addresses
    name: address-is-in-pool
  - expression: request.operation != 'DELETE' || size(lookups.claims.by('pool', request.namespace + '/' + request.name)) == 0
    message: delete the AddressClaims of this pool first
    name: pool-is-unused
    reason: Forbidden
  variables:
  - expression: lookups.pools.get(request.namespace, object.spec.pool)
    name: pool
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-claim-defaults
spec:
  lookups:
  - apiVersion: ipam.example.com/v1
    fields:
    - spec.leaseTime
    kind: AddressPool
    name: pools
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - addressclaims
  mutations:
  - jsonPatch:
      expression: "object.?spec.?leaseTime.hasValue() || !variables.leaseTime.hasValue() ? [] : [JSONPatch{op: 'add', path: '/spec/leaseTime', value: variables.leaseTime.value()}]"
    patchType: JSONPatch
  params:
    leaseTime: 12h
    namespaces: []
  variables:
  - expression: lookups.pools.get(request.namespace, object.?spec.?pool.orValue('')).?spec.?leaseTime
    name: leaseTime
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-lease-time
spec:
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - addressclaims
      - addresspools
  params:
    leaseTime: 12h
    namespaces: []
  validations:
  - expression: "!has(object.spec.leaseTime) || isDuration(object.spec.leaseTime)"
    fieldPath: spec.leaseTime
    message: must be a duration, such as 90m
    name: is-a-duration
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-pool
spec:
  lookups:
  - apiVersion: ipam.example.com/v1
    fields:
    - spec.addresses
    kind: AddressPool
    name: pools
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - addresspools
  params:
    leaseTime: 12h
    namespaces: []
  validations:
  - checks:
    - expression: isIPRange(item)
      fieldPath: spec.addresses[{index}]
      message: must be a CIDR, or a range such as 10.0.0.5-10.0.0.20
    - expression: |-
        cel.bind(range, ipRange(item), !variables.others.exists(pool,
          pool.spec.addresses.exists(other, isIPRange(other) && range.overlaps(other))))
      fieldPath: spec.addresses[{index}]
      message: overlaps another AddressPool
    forEach: object.spec.addresses
    name: addresses
  variables:
  - expression: |-
      lookups.pools.list('').filter(pool,
        (pool.metadata.name != request.name || pool.metadata.namespace != request.namespace)
        && (size(params.namespaces) == 0 || pool.metadata.namespace in params.namespaces))
    name: others
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  labels:
    doorward.dev/pack: address-pools
  name: address-pools-pool-defaults
spec:
  matchConditions:
  - expression: size(params.namespaces) == 0 || request.namespace in params.namespaces
    name: managed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ipam.example.com
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - addresspools
  mutations:
  - jsonPatch:
      expression: "!has(object.spec) || has(object.spec.leaseTime) ? [] : [JSONPatch{op: 'add', path: '/spec/leaseTime', value: params.leaseTime}]"
    patchType: JSONPatch
  params:
    leaseTime: 12h
    namespaces: []
