name: versions
requests: [{of: widget}, {of: widget-v2}]
each:
- {rule: "false", match: {apiVersions: [v1]}}
- {rule: "false", match: {apiVersions: [v1]}, matchConstraints: {matchPolicy: Exact}}
- rule: "false"
  matchConstraints:
    excludeResourceRules: &v1 [{apiGroups: [example.com], apiVersions: [v1], operations: ["*"], resources: [widgets]}]
- {rule: "false", matchConstraints: {matchPolicy: Exact, excludeResourceRules: *v1}}
- {rule: "false", bindings: [{matchResources: {resourceRules: *v1}}]}
- {rule: "false", bindings: [{matchResources: {matchPolicy: Exact, resourceRules: *v1}}]}
---
name: scope
requests: [{of: configmap}, {of: namespace}, {of: clusterrole}]
each:
- {rule: "false", match: {scope: Cluster}}
- {rule: "false", match: {apiVersions: [v9]}}
- {rule: "false", match: {scope: Namespaced}}
- {rule: "false", matchConstraints: {namespaceSelector: {matchLabels: {tier: iron}}}}
- {rule: "false", matchConstraints: {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}}}
- {show: "[request.?namespace.orValue('none'), namespaceObject == null ? 'null' : namespaceObject.metadata.name]"}
---
name: stored-namespace
requests:
- {of: namespace, operation: UPDATE, set: {metadata: {labels: {tier: iron}}}}
- {of: namespace, operation: DELETE}
each:
- {rule: "false", matchConstraints: {namespaceSelector: {matchLabels: {tier: gold}}}}
- {show: "[request.?namespace.orValue('none'), request.name]"}
---
name: requests
requests:
- {of: pod}
- {of: pod, operation: UPDATE, set: {metadata: {labels: {app: db}}}}
- {of: pod, operation: DELETE}
- {of: pod, operation: UPDATE, subresource: status}
- {of: pod, subresource: eviction, takes: eviction}
- {of: pod, operation: CONNECT, subresource: exec, takes: exec}
- {of: deployment, operation: UPDATE, subresource: scale, takes: scale}
each:
- {rule: "false", matchConstraints: {objectSelector: {matchLabels: {app: web}}}}
- {rule: "false", matchConstraints: {objectSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}}}
- {rule: "false", matchConstraints: {namespaceSelector: {matchLabels: {tier: iron}}}}
- {rule: "false", match: {resources: ["*"]}}
- {rule: "false", match: {resources: ["pods/*"], scope: Namespaced}}
- {rule: "false", match: {resources: ["*/scale", pods/exec], apiGroups: [apps]}}
- {rule: "false", match: {operations: [CONNECT, DELETE]}}
- show: >-
    [request.operation, request.name, request.namespace, request.kind.group, request.kind.version,
    request.kind.kind, request.resource.group, request.resource.resource, request.requestKind.kind,
    request.?subResource.orValue('none'), request.?requestSubResource.orValue('none'), string(request.dryRun)]
- show: "[object == null ? 'null' : string(object.kind), oldObject == null ? 'null' : string(oldObject.kind)]"
- show: "has(request.options) && request.options != null ? dyn([request.options.?kind.orValue('none'), request.options.?dryRun.orValue('none')]) : dyn('none')"
- show: "[dyn(has(request.userInfo.uid)), dyn(has(request.userInfo.extra)), dyn(has(request.options)), dyn(request.userInfo.groups)]"
- {rule: "authorizer.requestResource.check('create').allowed()"}
---
name: mutated-requests
requests:
- {of: pod, operation: DELETE}
- {of: deployment, operation: UPDATE, subresource: scale, takes: scale}
each:
- {patch: "[JSONPatch{op: 'replace', path: '/spec/replicas', value: 5}]"}
- {patch: "[JSONPatch{op: 'replace', path: '/spec/replicas', value: 5}]", matchConditions: [{name: a, expression: "object.spec.none == 1"}]}
