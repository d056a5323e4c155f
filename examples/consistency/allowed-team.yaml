# yaml-language-server: $schema=../../schemas/policy.schema.json
# A new namespace names a team that has a ConfigMap in `teams`. The names are copied into the webhook
# configuration, so the API server admits valid namespaces while Doorward is down.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: allowed-team}
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: team, operator: Exists}]
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}
  lookups:
  - {name: teams, apiVersion: v1, kind: ConfigMap, namespaces: [teams], fields: [], consistency: Snapshot}
  validations:
  - expression: lookups.teams.get('teams', object.metadata.labels['team']).hasValue()
    fieldPath: metadata.labels[team]
    message: there is no such team
