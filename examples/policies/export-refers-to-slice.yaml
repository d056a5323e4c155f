# yaml-language-server: $schema=../../schemas/policy.schema.json
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: export-refers-to-slice}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [exports]}
  params: {maxEndpoints: 50}
  lookups:
  - {name: slices, apiVersion: example.com/v1, kind: Slice}
  - name: exports
    apiVersion: example.com/v1
    kind: Export
    fields: [spec.host]
    indexes: {host: "[?object.spec.?host]"}
  variables:
  - {name: slice, expression: "lookups.slices.get(request.namespace, object.spec.slice)"}
  - {name: endpoints, expression: "object.spec.?endpoints.orValue([])"}
  validations:
  - expression: variables.slice.hasValue()
    fieldPath: spec.slice
    messageExpression: "'no Slice is called ' + object.spec.slice"
  - expression: variables.endpoints.size() <= params.maxEndpoints
    fieldPath: spec.endpoints
    messageExpression: "'an Export may have %d endpoints'.format([params.maxEndpoints])"
  - forEach: variables.endpoints
    expression: item.cluster in variables.slice.value().spec.clusters
    fieldPath: spec.endpoints[{index}].cluster
    message: not a member of the slice
  - expression: >-
      !has(object.spec.host) ||
      lookups.exports.by('host', object.spec.host).all(other, other.metadata.uid == object.metadata.?uid.orValue(''))
    fieldPath: spec.host
    reason: Conflict
    message: the host is taken
