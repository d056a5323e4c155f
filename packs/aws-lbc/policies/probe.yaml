# Both webhooks add the same gates, so no pod shows whether Doorward is answering. The migration asks this
# policy instead. It makes the lookups that the gates need, and refuses only a dry run that has its label.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: aws-lbc-probe
spec:
  background: false
  matchConstraints:
    objectSelector:
      matchLabels: {doorward.dev/pack-probe: aws-lbc}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - {name: dry-run, expression: request.?dryRun.orValue(false)}
  lookups:
  - {name: bindings, apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, consistency: Strong, fields: []}
  - {name: services, apiVersion: v1, kind: Service, consistency: Strong, fields: []}
  validations:
  # Never true, but an error if either kind cannot be read.
  - expression: size(lookups.bindings.list(request.namespace)) + size(lookups.services.list(request.namespace)) < 0
    reason: Forbidden
    message: the aws-lbc pack is answering, and can read TargetGroupBindings and Services
