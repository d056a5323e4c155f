# A new pod gets a readiness gate for each target group that will send traffic to its IP.
# It gets a warning for each whose name is too long for a gate. The two policies are one List so that
# they can share their lookups.
apiVersion: v1
kind: List
items:
- apiVersion: doorward.dev/v1alpha1
  kind: AdmissionPolicy
  metadata:
    name: aws-lbc-readiness-gates
  spec:
    matchConstraints: &matchConstraints
      namespaceSelector:
        matchLabels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
      objectSelector:
        matchExpressions:
        - {key: app.kubernetes.io/name, operator: NotIn, values: [aws-load-balancer-controller]}
      resourceRules:
      # PG-1. A pod's gates are immutable, so adding one on update would wedge the pod.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    # Strong, because a gate that is missed now can never be added, and a pod is often created a moment
    # after its binding and its Service.
    lookups: &lookups
    - name: bindings
      apiVersion: elbv2.k8s.aws/v1beta1
      kind: TargetGroupBinding
      consistency: Strong
      fields: [spec.targetType, spec.serviceRef.name]
    - {name: services, apiVersion: v1, kind: Service, consistency: Strong, fields: [spec.selector]}
    variables:
    # PG-2, PG-3. They come sorted by name, and so do the gates.
    - &bindings
      name: bindings
      expression: lookups.bindings.list(request.namespace).filter(binding, binding.?spec.targetType.orValue('') == 'ip')
    # PG-4, PG-5. One list serves any number of bindings, and is read only if there is one.
    - &servicesOfPod
      name: servicesOfPod
      expression: >-
        lookups.services.list(request.namespace)
          .filter(service, cel.bind(selector, service.?spec.selector.orValue({}),
            size(selector) > 0 && selector.all(key, value, object.metadata.?labels[key] == optional.of(value))))
          .map(service, service.metadata.name)
    - &matches
      name: matches
      expression: >-
        variables.bindings
          .filter(binding, binding.spec.?serviceRef.name.orValue('') in variables.servicesOfPod)
          .map(binding, binding.metadata.name)
    # PG-6. Kubernetes refuses a pod with more than 63 characters after the slash.
    - name: wanted
      expression: variables.matches.filter(name, size(name) <= 63).map(name, 'target-health.elbv2.k8s.aws/' + name)
    - name: current
      expression: object.spec.?readinessGates.orValue([])
    # PG-7, PG-8. Gates that stay are passed on whole, with any field that a later Kubernetes adds (PG-9).
    - name: gates
      expression: >-
        variables.current
          .filter(gate, !gate.?conditionType.orValue('').startsWith('target-health.alb.ingress.k8s.aws')) +
        variables.wanted
          .filter(name, !variables.current.exists(gate, gate.?conditionType.orValue('') == name))
          .map(name, {'conditionType': name})
    mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.matches == [] || variables.gates == variables.current ? [] :
          [JSONPatch{op: 'add', path: '/spec/readinessGates', value: variables.gates}]
- apiVersion: doorward.dev/v1alpha1
  kind: AdmissionPolicy
  metadata:
    name: aws-lbc-readiness-gate-names
  spec:
    matchConstraints: *matchConstraints
    validationActions: [Warn]
    lookups: *lookups
    variables: [*bindings, *servicesOfPod, *matches]
    validations:
    - forEach: variables.bindings.filter(binding, size(binding.metadata.name) > 63)
      expression: "!(item.metadata.name in variables.matches)"
      fieldPath: spec.readinessGates
      messageExpression: >-
        'no gate for the TargetGroupBinding "%s": its name is too long for one; give it at most 63 characters'
          .format([item.metadata.name])
