# yaml-language-server: $schema=../../../../../schemas/policy.schema.json
# A pool gets its leaseTime from a parameter, and a claim gets it from its pool.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-pool-defaults}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [addresspools]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !has(object.spec) || has(object.spec.leaseTime) ? [] :
        [JSONPatch{op: 'add', path: '/spec/leaseTime', value: params.leaseTime}]
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-claim-defaults}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE], resources: [addressclaims]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  lookups:
  - {name: pools, apiVersion: ipam.example.com/v1, kind: AddressPool, fields: [spec.leaseTime]}
  variables:
  # Mutation comes before the schema is checked, so even a required field may be absent.
  - name: leaseTime
    expression: lookups.pools.get(request.namespace, object.?spec.?pool.orValue('')).?spec.?leaseTime
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        object.?spec.?leaseTime.hasValue() || !variables.leaseTime.hasValue() ? [] :
        [JSONPatch{op: 'add', path: '/spec/leaseTime', value: variables.leaseTime.value()}]
