# Slices form a tree. An Export has a host of its own, a Slice that exists, and a share of its team's quota.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: unique-host}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [exports]}]
  lookups: [{name: exports, apiVersion: example.com/v1, kind: Export, fields: [spec.host], indexes: {host: '[object.spec.host]'}}]
  validations:
  - expression: lookups.exports.by('host', object.spec.host).all(it, it.metadata.name == request.name)
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: quota}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [exports]}]
  lookups: [{name: exports, apiVersion: example.com/v1, kind: Export, fields: [spec], indexes: {team: '[object.spec.team]'}}]
  validations:
  - expression: >-
      lookups.exports.by('team', object.spec.team).map(it, it.metadata.name != request.name, int(it.spec.size)).sum()
      + object.spec.size <= 4
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: no-loop}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [slices]}]
  lookups: [{name: slices, apiVersion: example.com/v1, kind: Slice, fields: [spec.slice], consistency: Serializable}]
  variables:
  - {name: second, expression: "lookups.slices.get('shop', object.spec.slice).?spec.?slice.orValue('none')"}
  - {name: third, expression: "lookups.slices.get('shop', variables.second).?spec.?slice.orValue('none')"}
  validations:
  - expression: '!(request.name in [object.spec.slice, variables.second, variables.third])'
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: foreign-key}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [exports]}
    - {apiGroups: [example.com], apiVersions: [v1], operations: [DELETE], resources: [slices]}
  lookups:
  - {name: slices, apiVersion: example.com/v1, kind: Slice, fields: [], consistency: Serializable}
  - {name: exports, apiVersion: example.com/v1, kind: Export, fields: [spec.slice], indexes: {slice: '[object.spec.slice]'}}
  validations:
  - expression: >-
      request.operation == 'DELETE'
        ? size(lookups.exports.by('slice', request.name)) == 0
        : lookups.slices.get('shop', object.spec.slice).hasValue()
