# yaml-language-server: $schema=../../../../../schemas/policy.schema.json
# A leaseTime must be a duration, and a short one draws a warning.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-lease-time}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [addressclaims, addresspools]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  validations:
  - name: is-a-duration
    expression: "!has(object.spec.leaseTime) || isDuration(object.spec.leaseTime)"
    fieldPath: spec.leaseTime
    message: must be a duration, such as 90m
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: address-pools-advice}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [ipam.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [addressclaims, addresspools]}
  matchConditions:
  - {name: managed, expression: size(params.namespaces) == 0 || request.namespace in params.namespaces}
  validationActions: [Warn]
  variables:
  - {name: leaseTime, expression: "object.spec.?leaseTime.orValue('')"}
  validations:
  - name: long-enough
    expression: "!isDuration(variables.leaseTime) || duration(variables.leaseTime) >= duration('1m')"
    fieldPath: spec.leaseTime
    message: a lease of under a minute is renewed very often
