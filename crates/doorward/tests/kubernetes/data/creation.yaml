alike:
- {rule: "true"}
- {}
- {rule: ""}
- {rule: "1"}
- {rule: "params == null"}
- {rule: "Object{} == Object{}"}
- {rule: "true", unknown: 1}
- {rule: "true", failurePolicy: Open}
- {rule: "true", matchConstraints: null}
- {rule: "true", match: {apiGroups: null}}
- {rule: "true", match: {apiGroups: ["*", apps]}}
- {rule: "true", match: {apiVersions: ["*", v1]}}
- {rule: "true", match: {operations: ["*", CREATE]}}
- {rule: "true", match: {resources: ["*/*", pods]}}
- {rule: "true", match: {resources: ["*", pods]}}
- {rule: "true", match: {resources: ["*", pods/log]}}
- {rule: "true", match: {resources: ["pods/*", pods/log]}}
- {rule: "true", match: {resources: ["*/status", pods/status]}}
- {rule: "true", match: {resourceNames: [a, a]}}
- {rule: "true", match: {resourceNames: [a/b]}}
- {rule: "true", matchConstraints: {objectSelector: {matchExpressions: [{key: a, operator: In}]}}}
- {rule: "true", paramKind: {apiVersion: v1}}
- {rule: "true", paramKind: {apiVersion: a/b/c, kind: A}}
- {rule: "true", variables: [{name: a-b, expression: "1"}]}
- {rule: "true", variables: [{name: in, expression: "1"}]}
- {rule: "true", variables: [{name: a, expression: "1"}, {name: a, expression: "2"}]}
- {rule: "true", variables: [{name: a, expression: variables.b}, {name: b, expression: "2"}]}
- {rule: "true", matchConditions: [{name: a, expression: "true"}, {name: a, expression: "true"}]}
- {rule: "true", matchConditions: [{name: a, expression: "variables.a"}], variables: [{name: a, expression: "true"}]}
- {validations: [{expression: "true", message: "a\nb"}]}
- {validations: [{expression: "true", message: "a\n"}]}
- {validations: [{expression: "true", message: " "}]}
- {validations: [{expression: "true &&\ntrue"}]}
- {validations: [{expression: "true", messageExpression: "1"}]}
- {validations: [{expression: "true", messageExpression: "authorizer.path('/').check('get').reason()"}]}
- {validations: [{expression: "true", reason: Conflict}]}
- {auditAnnotations: [{key: a/b, valueExpression: "'a'"}]}
- {auditAnnotations: [{key: a, valueExpression: "1"}]}
- {rule: "true", bindings: [{validationActions: null}]}
- {rule: "true", bindings: [{validationActions: [Deny, Warn]}]}
- {rule: "true", bindings: [{validationActions: [Deny, Deny]}]}
- {rule: "true", bindings: [{policyName: ""}]}
- {rule: "true", bindings: [{paramRef: {parameterNotFoundAction: Deny}}]}
- {rule: "true", bindings: [{paramRef: {name: a, selector: {}, parameterNotFoundAction: Deny}}]}
- {rule: "true", bindings: [{paramRef: {name: a/b, parameterNotFoundAction: Deny}}]}
- {patch: "[JSONPatch{op: 'remove', path: '/a'}]", match: {operations: [DELETE]}}
- {patch: "[JSONPatch{op: 'remove', path: '/a'}]", match: {operations: [CONNECT]}}
- {patch: "[JSONPatch{op: 'remove', path: '/a'}]", bindings: [{validationActions: [Deny]}]}
- {patch: "JSONPatch{op: 'remove', path: '/a'}"}
- {patch: "[{'op': 'remove', 'path': '/a'}]"}
- {patch: "[JSONPatch{op: 'remove', where: '/a'}]"}
- {apply: "{'spec': {}}"}
- {apply: "Object.spec{}"}
- {mutations: []}
- {mutations: [{patchType: JSONPatch, applyConfiguration: {expression: "Object{}"}}]}
- {validations: [{expression: "true", reason: Unauthorized}]}
- {rule: "true", match: {resources: [pods, "*"]}}
- {rule: "true", match: {resources: [pods/log, "pods/*"]}}
- {rule: "request.userInfo.name == 'a'"}
- {validations: [{expression: "true", messageExpression: " "}]}
linted:
- {rule: "object.spec.enabled"}
- {rule: "true", bindings: [{paramRef: {name: a}}]}
- {patch: "[]"}
- {patch: "[JSONPatch{op: 'remove', path: '/a'}]", reinvocationPolicy: null}
- {patch: "[JSONPatch{op: 'remove', path: '/a'}]", bindings: [{paramRef: {name: a}}]}
- {rule: "namespaceObject.metadata.lables.a == 'b'"}
- {rule: "namespaceObject.metadata.labels.a == 'b'"}
- {rule: "has(namespaceObject.metadata.ownerReferences)"}
- {rule: "request.uid != ''"}
- {rule: "request.dryRun == 'true'"}
- {rule: "'%d'.format(['a']) == ''"}
- {rule: "'%s %s'.format([object.a]) == ''"}
- {rule: "[1, 'a'].size() > 0"}
- {rule: "[object.a, 'a'].size() > 0"}
- {rule: "{'a': 1, 'b': 'c'}.size() > 0"}
- {rule: "(object.a ? 1 : 'a') == 1"}
- {rule: "variables.a", variables: [{name: a, expression: object.spec.enabled}]}
- {rule: "variables.a", variables: [{name: a, expression: "object.a == 1"}]}
- {rule: "variables.a == 'b'", variables: [{name: a, expression: "1"}]}
- {rule: "true", matchConditions: [{name: a, expression: object.spec.enabled}]}
- {validations: [{expression: "true", messageExpression: object.metadata.name}]}
- {validations: [{expression: "true", messageExpression: "'a' + object.metadata.name"}]}
- {auditAnnotations: [{key: a, valueExpression: object.metadata.name}]}
- {auditAnnotations: [{key: a, valueExpression: "null"}]}
- {rule: "true", metadata: {labels: {"a b": c}}}
- {rule: "true", metadata: {labels: {a: "b c"}}}
- {rule: "true", metadata: {annotations: {"a/b/c": d}}}
- {rule: "true", metadata: {finalizers: ["a b"]}}
- {rule: "true", paramKind: {apiVersion: example.com/1, kind: A}}
- {rule: "true", paramKind: {apiVersion: v1, kind: Config_Map}}
- auditAnnotations:
  - {key: k0, valueExpression: "'a'"}
  - {key: k1, valueExpression: "'a'"}
  - {key: k2, valueExpression: "'a'"}
  - {key: k3, valueExpression: "'a'"}
  - {key: k4, valueExpression: "'a'"}
  - {key: k5, valueExpression: "'a'"}
  - {key: k6, valueExpression: "'a'"}
  - {key: k7, valueExpression: "'a'"}
  - {key: k8, valueExpression: "'a'"}
  - {key: k9, valueExpression: "'a'"}
  - {key: k10, valueExpression: "'a'"}
  - {key: k11, valueExpression: "'a'"}
  - {key: k12, valueExpression: "'a'"}
  - {key: k13, valueExpression: "'a'"}
  - {key: k14, valueExpression: "'a'"}
  - {key: k15, valueExpression: "'a'"}
  - {key: k16, valueExpression: "'a'"}
  - {key: k17, valueExpression: "'a'"}
  - {key: k18, valueExpression: "'a'"}
  - {key: k19, valueExpression: "'a'"}
  - {key: k20, valueExpression: "'a'"}
template:
  "!match":
    $one:
    - {}
    - {}
    - apiGroups: {$one: [[apps], ["", apps], [], [Apps]]}
      apiVersions: {$one: [[v1], [v1, v1], [""]]}
      operations: {$one: [[CREATE, CREATE], [UPDATE], [create]]}
    - {resources: {$one: [[pods], [""], [pods, pods], [pods/a/b]]}, scope: {$one: [Cluster, "*", "", cluster]}}
    - {resourceNames: {$one: [[""], [".."], ["a%b"], [A_b]]}}
  "!validations":
    $some:
    - "!expression": {$one: ["true", " true ", "has(object.a)", "object.a == 1", "size(request.name) > 1", "object.a"]}
      message: {$one: [a, a, a, "", " a ", "a\rb"]}
      messageExpression: {$one: ["'a'", "string(object.a)", "request.name", "", "object.?a.orValue('')"]}
      reason: {$one: [Forbidden, Invalid, Forbidden, RequestEntityTooLarge, ""]}
  variables: {$some: [{"!name": {$one: [a, _a, A1, namespace, "a ", self]}, "!expression": {$one: ["1", object.a, "[]"]}}]}
  matchConditions: {$some: [{"!name": {$one: [a, a.b/c, A_b, "-a"]}, "!expression": {$one: ["true", "!has(object.a)"]}}]}
  auditAnnotations: {$some: [{"!key": {$one: [a, A.b, a_b, a-]}, "!valueExpression": {$one: ["'a'", "request.name", "null"]}}]}
  matchConstraints:
    $one:
    - {matchPolicy: {$one: [Exact, Equivalent, exact]}}
    - {namespaceSelector: {matchLabels: {$one: [{"!a": b}, {"!a": ""}, {"!a b": c}, {"!a": b/c}]}}}
    - objectSelector:
        matchExpressions:
          $some: [{"!key": a, "!operator": {$one: [In, Exists, NotIn, Gt]}, values: {$one: [[a], [], ["a b"]]}}]
  bindings:
    $some:
    - validationActions: {$one: [[Warn, Audit], [Audit], [Deny, Audit], []]}
      paramRef: {"!name": a, namespace: {$one: [a, "", A_b]}, "!parameterNotFoundAction": {$one: [Allow, Deny, Allow, ""]}}
      matchResources: {matchPolicy: Exact, excludeResourceRules: [{apiGroups: [a], apiVersions: [b], operations: ["*"], resources: [c]}]}
