name: messages
requests: [{of: configmap}]
each:
- {validations: [{expression: "  1 > 2\n"}]}
- {validations: [{expression: "false", message: "  padded  ", reason: RequestEntityTooLarge}]}
- {validations: [{expression: "false", message: plain, messageExpression: "' x '"}]}
- {validations: [{expression: "false", message: plain, messageExpression: "'  '"}]}
- {validations: [{expression: "false", message: plain, messageExpression: "'a\\nb'"}]}
- {validations: [{expression: "false", message: plain, messageExpression: "'a\\n'"}]}
- {validations: [{expression: "false", messageExpression: "string(object.none)"}]}
- {validations: [{expression: "false", messageExpression: "'aaaaaaaa'.replace('a', 'aaaaaaaa').replace('a', 'aaaaaaaa').replace('a', 'aaaaaaaaaa')"}]}
- {validations: [{expression: "false", messageExpression: "'aaaaaaaa'.replace('a', 'aaaaaaaa').replace('a', 'aaaaaaaa').replace('a', 'aaaaaaaaaa') + 'a'"}]}
- {validations: [{expression: "object.none == 1"}, {expression: "false", reason: Forbidden}]}
- {validations: [{expression: "false", reason: Forbidden}, {expression: "object.none == 1"}]}
- {validations: [{expression: "object.none == 1"}, {expression: "false", reason: Forbidden}], failurePolicy: Ignore}
- {validations: [{expression: "false", messageExpression: "variables.v"}], variables: [{name: v, expression: "'from a variable'"}]}
- {validations: [{expression: "variables.v == 1"}], variables: [{name: v, expression: "object.none"}]}
- {validations: [{expression: "false", messageExpression: "variables.v"}], variables: [{name: v, expression: "string(authorizer.path('/').check('get').allowed())"}]}
- {rule: "object.data.a && true"}
- {rule: "false", matchConditions: [{name: a, expression: "object.none == 1"}, {name: b, expression: "object.other == 1"}]}
- {rule: "false", matchConditions: [{name: a, expression: "object.none == 1"}], failurePolicy: Ignore}
---
name: actions
requests: [{of: configmap}]
each:
- {validations: [{expression: "false", message: one}, {expression: "false", message: one}, {expression: "object.none == 1"}], bindings: [{validationActions: [Warn]}]}
- {validations: [{expression: "false", message: 'two  "spaces" \ é'}], bindings: [{validationActions: [Warn]}]}
- {rule: "false", matchConditions: [{name: a, expression: "object.none == 1"}], bindings: [{validationActions: [Warn]}]}
- {validations: [{expression: "true"}, {expression: "false"}], bindings: [{validationActions: [Audit, Warn]}]}
- {validations: [{expression: "true"}, {expression: "object.none == 1"}], bindings: [{validationActions: [Deny, Audit]}]}
- {rule: "false", bindings: [{validationActions: [Warn]}, {}]}
- {auditAnnotations: [{key: a, valueExpression: "' ' + string(object.data.a)"}, {key: b, valueExpression: "null"}, {key: c, valueExpression: "''"}]}
- {rule: "false", auditAnnotations: [{key: a, valueExpression: "'noted'"}]}
- {rule: "false", auditAnnotations: [{key: a, valueExpression: "string(object.none)"}], bindings: [{validationActions: [Warn]}]}
- {rule: "true", auditAnnotations: [{key: a, valueExpression: "string(object.none)"}], failurePolicy: Ignore}
- {auditAnnotations: [{key: a, valueExpression: "namespaceObject.metadata.name"}]}
---
name: budget
requests: [{of: configmap}]
each:
# A search costs the product of the two lengths, and takes little time.
- variables: &text [{name: text, expression: "'aaaaaaaaa'.replace('a', 'aaaaaaaaaa').replace('a', 'aaaaaaaaaa').replace('a', 'aaaaaaaaaa')"}]
  validations: [&costly {expression: "variables.text.contains(variables.text)"}, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly]
- variables: *text
  validations: &over [{expression: "false", reason: Forbidden}, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly]
- {variables: *text, validations: *over, failurePolicy: Ignore}
- {variables: *text, validations: *over, bindings: [{validationActions: [Warn]}]}
- variables: *text
  validations: [*costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly, *costly]
  auditAnnotations: [{key: a, valueExpression: "string(variables.text.contains(variables.text))"}]
- {variables: *text, rule: "(variables.text + variables.text).contains(variables.text)"}
---
name: params-allow
requests: [{of: configmap}]
policies:
- {rule: "params.data.max == '1'", paramKind: &configmap {apiVersion: v1, kind: ConfigMap}, bindings: [{paramRef: {name: limits, parameterNotFoundAction: Deny}}]}
---
name: params
requests: [{of: configmap}, {of: configmap, namespace: depot}, {of: clusterrole}, {of: namespace}]
each:
- {show: "params.data.max", paramKind: &configmap {apiVersion: v1, kind: ConfigMap}, bindings: [{paramRef: {name: limits, parameterNotFoundAction: Deny}}]}
- {show: "params.data.max", paramKind: *configmap, bindings: [{paramRef: {name: limits, namespace: depot, parameterNotFoundAction: Deny}}]}
- {show: "params.data.max", paramKind: *configmap, bindings: [{paramRef: {selector: {matchLabels: {one: "1"}}, parameterNotFoundAction: Allow}}]}
- {rule: "params.data.max != '2'", paramKind: *configmap, bindings: [{paramRef: {selector: {matchLabels: {set: a}}, namespace: shop, parameterNotFoundAction: Deny}}]}
- {show: "params == null", paramKind: *configmap}
- {rule: "false", bindings: [{paramRef: {name: none, parameterNotFoundAction: Deny}}]}
- {rule: "false", paramKind: *configmap, matchConditions: [{name: a, expression: "params.data.max == '3'"}], bindings: [{paramRef: {name: limits, parameterNotFoundAction: Allow}}]}
- {show: "params.metadata.labels.tier", paramKind: &namespace {apiVersion: v1, kind: Namespace}, bindings: [{paramRef: {name: shop, parameterNotFoundAction: Deny}}]}
- {rule: "false", paramKind: *namespace, bindings: [{paramRef: {name: shop, namespace: shop, parameterNotFoundAction: Allow}}]}
- {show: "[params.kind, params.spec.trail]", paramKind: {apiVersion: example.com/v1, kind: Widget}, bindings: [{paramRef: {name: model, namespace: shop, parameterNotFoundAction: Deny}}]}
- {patch: "[JSONPatch{op: 'add', path: '/metadata/labels/max', value: params.data.max}]", paramKind: *configmap, bindings: [{paramRef: {name: limits, parameterNotFoundAction: Deny}}]}
---
name: namespace-object
requests: [{of: configmap}]
each:
- show: "[namespaceObject.metadata.labels['kubernetes.io/metadata.name'], namespaceObject.metadata.annotations.owner]"
- show: "[namespaceObject.status.phase, namespaceObject.spec.finalizers[0]]"
- {patch: "[JSONPatch{op: 'add', path: '/data/tier', value: namespaceObject.metadata.labels.tier}]"}
- {patch: "[JSONPatch{op: 'add', path: '/data/b', value: 'b'}]", matchConditions: [{name: a, expression: "namespaceObject == null"}]}
---
name: access-denied
requests: [{of: configmap}]
policies: [{rule: "authorizer.group('').resource('nodes').check('delete').allowed()"}]
---
name: access
requests: [{of: configmap}, {of: configmap, user: "system:serviceaccount:shop:robot"}]
each:
- rule: "authorizer.requestResource.check('create').allowed()"
- rule: "authorizer.requestResource.check('get').allowed()"
- rule: "authorizer.requestResource.subresource('scale').check('update').allowed()"
- rule: "authorizer.group('').resource('secrets').namespace('shop').name('key').check('get').allowed()"
- rule: "authorizer.group('').resource('secrets').namespace('shop').check('get').allowed()"
- rule: "authorizer.group('').resource('pods').namespace('depot').check('list').allowed()"
- rule: "authorizer.group('').resource('pods').subresource('log').check('create').allowed()"
- rule: "authorizer.serviceAccount('shop', 'reader').group('').resource('secrets').namespace('shop').name('key').check('get').allowed()"
- rule: "authorizer.serviceAccount('shop', 'reader').path('/healthz').check('get').allowed()"
- rule: "authorizer.serviceAccount('kube-system', 'replicaset-controller').group('').resource('pods').check('create').allowed()"
- rule: "authorizer.serviceAccount('kube-system', 'bootstrap-signer').group('').resource('secrets').namespace('kube-system').check('list').allowed()"
- rule: "authorizer.path('/debug/pprof').check('get').allowed()"
- rule: "authorizer.path('/apis').check('get').allowed()"
- rule: "authorizer.path('/metrics').check('get').allowed()"
- rule: "authorizer.group('authorization.k8s.io').resource('selfsubjectaccessreviews').check('create').allowed()"
- rule: >-
    authorizer.group('').resource('secrets').namespace('shop').name('key').check('get').reason() ==
    'RBAC: allowed by RoleBinding "one-secret/shop" of Role "one-secret" to User "alice"'
- rule: "authorizer.path('/metrics').check('get').reason() == ''"
