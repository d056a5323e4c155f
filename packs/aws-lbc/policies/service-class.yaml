# A LoadBalancer Service that names no class is given to the controller.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: aws-lbc-service-class
spec:
  matchConstraints:
    objectSelector:
      matchExpressions:
      - {key: app.kubernetes.io/name, operator: NotIn, values: [aws-load-balancer-controller]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  # The API server tests these, so no other write to a Service waits for the webhook.
  matchConditions:
  # SV-1
  - name: load-balancer
    expression: object.?spec.type.orValue('') == 'LoadBalancer'
  - name: names-no-class
    expression: object.?spec.loadBalancerClass.orValue('') == ''
  # SV-4. The class is immutable, so giving one to a Service that has none would wedge its updates.
  - name: new-or-had-a-class
    expression: request.operation == 'CREATE' || oldObject.?spec.loadBalancerClass.orValue('') != ''
  mutations:
  # SV-2, SV-3
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/spec/loadBalancerClass',
          value: request.operation == 'CREATE' ? params.loadBalancerClass : oldObject.spec.loadBalancerClass}]
