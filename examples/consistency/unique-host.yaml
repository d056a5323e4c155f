# yaml-language-server: $schema=../../schemas/policy.schema.json
# No two Ingresses have the same host. The lookup is read by `by`, and the policy denies writes of its
# kind, so it is Serializable by default: of two Ingresses that race for a host, one is refused.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: unique-host}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
  lookups:
  - name: ingresses
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    fields: [spec.rules.host]
    indexes:
      host: object.?spec.?rules.orValue([]).map(rule, has(rule.host), rule.host)
  validations:
  - forEach: object.?spec.?rules.orValue([])
    expression: >-
      !has(item.host) || lookups.ingresses.by('host', item.host).all(other,
        other.metadata.namespace == request.namespace && other.metadata.name == request.name)
    fieldPath: spec.rules[{index}].host
    messageExpression: "'another Ingress has the host ' + item.host"
