apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: PACK-NAME-widget
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}
  lookups:
  - {name: classes, apiVersion: example.com/v1, kind: WidgetClass}
  validations:
  - name: size
    expression: object.spec.?size.orValue(1) <= params.maxSize
    fieldPath: spec.size
    messageExpression: "'must be at most ' + string(params.maxSize)"
  - name: class-exists
    expression: lookups.classes.get(request.namespace, object.spec.className).hasValue()
    fieldPath: spec.className
    messageExpression: "'no WidgetClass is called ' + object.spec.className"
