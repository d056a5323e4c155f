# yaml-language-server: $schema=../../schemas/policy.schema.json
# A new pod gains a readiness gate for each Export that selects it, and loses nothing.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: readiness-gates}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  failurePolicy: Ignore
  lookups:
  - {name: exports, apiVersion: example.com/v1, kind: Export, fields: [spec.app]}
  variables:
  - {name: present, expression: "object.spec.?readinessGates.orValue([])"}
  - name: missing
    expression: >-
      lookups.exports.list(request.namespace)
        .filter(export, has(export.spec.app) && export.spec.?app == object.metadata.?labels.?app)
        .map(export, {'conditionType': 'exports.example.com/' + export.metadata.name})
        .filter(gate, !(gate in variables.present))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        variables.missing.size() == 0 ? [] :
        [JSONPatch{op: 'add', path: '/spec/readinessGates', value: variables.present + variables.missing}]
