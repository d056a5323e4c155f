# One mutation in each form. The benchmark runs them apart.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: json-patch}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/checked', value: 'yes'},
         JSONPatch{op: 'add', path: '/spec/readinessGates',
                   value: object.spec.?readinessGates.orValue([]) + [{'conditionType': 'example.com/ready'}]}]
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: apply-configuration}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: object.spec.containers.map(container, Object.spec.containers{
          name: container.name,
          env: [Object.spec.containers.env{name: 'REGION', value: 'north'}]})}}
