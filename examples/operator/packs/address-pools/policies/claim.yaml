# yaml-language-server: $schema=../../../../../schemas/policy.schema.json
# A claim never refers to a pool that is gone. One policy matches both sides, so of a new claim and the
# deletion of its pool, one is refused.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-claim}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [addressclaims]}
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [DELETE], resources: [addresspools]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  lookups:
  - name: pools
    apiVersion: ipam.example.com/v1
    kind: AddressPool
    fields: [metadata.deletionTimestamp, spec.addresses]
    consistency: Serializable
  # Once the CRD of claims is gone, there are none, and a pool can be deleted.
  - name: claims
    apiVersion: ipam.example.com/v1
    kind: AddressClaim
    optional: true
    fields: [spec.pool]
    indexes:
      pool: "[object.metadata.namespace + '/' + object.spec.pool]"
  variables:
  - {name: pool, expression: "lookups.pools.get(request.namespace, object.spec.pool)"}
  validations:
  - name: pool-is-immutable
    expression: request.operation != 'UPDATE' || object.spec.pool == oldObject.spec.pool
    fieldPath: spec.pool
    message: cannot be changed
  - name: pool-exists
    expression: >-
      request.operation != 'CREATE'
      || variables.pool.hasValue() && !has(variables.pool.value().metadata.deletionTimestamp)
    fieldPath: spec.pool
    messageExpression: "'no AddressPool is called ' + object.spec.pool"
  - name: address-is-in-pool
    expression: >-
      request.operation == 'DELETE' || !has(object.spec.address)
      || request.operation == 'UPDATE' && oldObject.spec.?address == object.spec.?address
      || isIP(object.spec.address) && variables.pool.?spec.addresses.orValue([]).exists(range,
        isIPRange(range) && ipRange(range).containsIP(object.spec.address))
    fieldPath: spec.address
    message: must be one of the pool's addresses
  - name: pool-is-unused
    expression: >-
      request.operation != 'DELETE'
      || size(lookups.claims.by('pool', request.namespace + '/' + request.name)) == 0
    reason: Forbidden
    message: delete the AddressClaims of this pool first
