# yaml-language-server: $schema=../../schemas/policy.schema.json
# The Deployments in all the namespaces that have one `team` label share a number of replicas.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: team-quota}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: team, operator: Exists}]
    resourceRules:
    # `kubectl scale` and autoscalers write the subresource, and would otherwise get past the quota.
    - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, deployments/scale]}
  params: {maxReplicas: 10}
  lookups:
  - {name: namespaces, apiVersion: v1, kind: Namespace, fields: [], consistency: Strong}
  - {name: deployments, apiVersion: apps/v1, kind: Deployment, fields: [spec.replicas]}
  variables:
  - {name: team, expression: "namespaceObject.metadata.labels['team']"}
  - {name: wanted, expression: "object.?spec.?replicas.orValue(0)"}
  - {name: before, expression: "oldObject == null ? 0 : oldObject.?spec.?replicas.orValue(0)"}
  - name: others
    expression: >-
      lookups.namespaces.list('', {'team': variables.team}).map(ns,
        lookups.deployments.list(ns.metadata.name).map(other,
          other.metadata.namespace != request.namespace || other.metadata.name != request.name,
          int(other.?spec.?replicas.orValue(0))).sum()).sum()
  validations:
  - expression: variables.wanted <= variables.before || variables.others + variables.wanted <= params.maxReplicas
    fieldPath: spec.replicas
    reason: Forbidden
    messageExpression: >-
      'the team %s may have %d replicas, and its other Deployments have %d'
        .format([variables.team, params.maxReplicas, variables.others])
