# yaml-language-server: $schema=../../../../../schemas/policy.schema.json
# No address is in two of a release's pools. The policy lists the kind that it judges, so that holds under
# races too.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-pool}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [addresspools]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  lookups:
  - {name: pools, apiVersion: ipam.example.com/v1, kind: AddressPool, fields: [spec.addresses]}
  variables:
  - name: others
    expression: >-
      lookups.pools.list('').filter(pool,
        (pool.metadata.name != request.name || pool.metadata.namespace != request.namespace)
        && (size(params.namespaces) == 0 || pool.metadata.namespace in params.namespaces))
  validations:
  - name: addresses
    forEach: object.spec.addresses
    checks:
    - expression: isIPRange(item)
      fieldPath: spec.addresses[{index}]
      message: must be a CIDR, or a range such as 10.0.0.5-10.0.0.20
    # A pool from before the policy may hold anything.
    - expression: >-
        cel.bind(range, ipRange(item), !variables.others.exists(pool,
          pool.spec.addresses.exists(other, isIPRange(other) && range.overlaps(other))))
      fieldPath: spec.addresses[{index}]
      message: overlaps another AddressPool
