# yaml-language-server: $schema=../../schemas/policy.schema.json
# An Export never refers to a Slice that is gone. One policy matches both sides, so of a new Export and the
# deletion of its Slice, one is refused. The kinds are in ../crds.yaml.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: foreign-key}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [exports]}
    - {apiGroups: [example.com], apiVersions: [v1], operations: [DELETE], resources: [slices]}
  lookups:
  # A lookup that is read only by `get` is Cached unless it says otherwise.
  - name: slices
    apiVersion: example.com/v1
    kind: Slice
    fields: [metadata.deletionTimestamp]
    consistency: Serializable
  - name: exports
    apiVersion: example.com/v1
    kind: Export
    fields: [spec.slice]
    indexes:
      slice: "[object.metadata.namespace + '/' + object.spec.slice]"
  variables:
  - name: slice
    expression: lookups.slices.get(request.namespace, object.?spec.?slice.orValue(''))
  validations:
  # A Slice with a finalizer stays for a while after its deletion was allowed.
  - name: slice-exists
    expression: >-
      request.operation == 'DELETE'
      || variables.slice.hasValue() && !has(variables.slice.value().metadata.deletionTimestamp)
    fieldPath: spec.slice
    message: name a Slice that exists, and is not being deleted
  - name: slice-is-unused
    expression: >-
      request.operation != 'DELETE'
      || size(lookups.exports.by('slice', request.namespace + '/' + request.name)) == 0
    message: delete the Exports of this Slice first
