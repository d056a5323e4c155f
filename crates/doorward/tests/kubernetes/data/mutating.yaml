name: reinvoked-alone
requests: [{of: pod}, {of: widget}]
each:
- {reinvocationPolicy: IfNeeded, patch: &mark "[JSONPatch{op: 'add', path: '/metadata/labels/app', value: object.metadata.labels.app + 'x'}]"}
- {reinvocationPolicy: IfNeeded, patch: *mark, bindings: [{}, {}]}
- {reinvocationPolicy: IfNeeded, patch: *mark, matchConstraints: {objectSelector: {matchLabels: {app: web}}}}
- {reinvocationPolicy: IfNeeded, patch: *mark, matchConditions: [{name: a, expression: "object.metadata.labels.app == 'web'"}]}
- reinvocationPolicy: IfNeeded
  patch: *mark
  paramKind: {apiVersion: v1, kind: ConfigMap}
  bindings: [{paramRef: {selector: {matchLabels: {set: a}}, parameterNotFoundAction: Deny}}]
# A binding that did not apply at first does not run in the second round.
- {reinvocationPolicy: IfNeeded, patch: *mark, bindings: [{}, {matchResources: {objectSelector: {matchLabels: {app: webx}}}}]}
---
# kube-apiserver runs policies in no fixed order, so these only count their own runs.
name: reinvoked-together
requests: [{of: pod}, {of: widget}]
policies:
- {reinvocationPolicy: IfNeeded, patch: "[JSONPatch{op: 'add', path: '/metadata/labels/a', value: object.metadata.labels.?a.orValue('') + 'x'}]"}
- {patch: "[JSONPatch{op: 'add', path: '/metadata/labels/b', value: object.metadata.labels.?b.orValue('') + 'x'}]"}
- {reinvocationPolicy: IfNeeded, patch: "[JSONPatch{op: 'add', path: '/metadata/labels/c', value: object.metadata.labels.?c.orValue('') + 'x'}]"}
- {reinvocationPolicy: IfNeeded, patch: &late "[JSONPatch{op: 'add', path: '/metadata/labels/late', value: 'x'}]", matchConditions: [{name: a, expression: "object.metadata.labels.?a.orValue('') == 'xx'"}]}
- {patch: *late, matchConstraints: {objectSelector: {matchLabels: {b: x}}}}
---
name: patches
requests: [{of: widget}]
each:
- patch: "[JSONPatch{op: 'move', from: '/spec/free/list/0', path: '/spec/free/list/-'}, JSONPatch{op: 'copy', from: '/spec/free/map', path: '/spec/free/a~1b~0'}]"
- patch: "[JSONPatch{op: 'remove', path: '/spec/free/list/-1'}, JSONPatch{op: 'add', path: '/spec/free/list/-1', value: 9}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/free/a'}]"
- patch: "[JSONPatch{op: 'replace', path: '/spec/free/map'}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/free/a', value: null}]"
- patch: "[JSONPatch{op: 'test', path: '/spec/free/none', value: null}, JSONPatch{op: 'add', path: '/spec/trail', value: 'x'}]"
- patch: "[JSONPatch{op: 'test', path: '/spec/free/map', value: {'a': 1.0}}, JSONPatch{op: 'add', path: '/spec/trail', value: 'x'}]"
- patch: "[JSONPatch{op: 'copy', from: '/spec/free/none', path: '/spec/free/a'}]"
- patch: "[JSONPatch{op: 'add', path: 'x/spec/trail', value: 'x'}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/free/a', value: [dyn(1u), dyn(b'a'), dyn(1.5), dyn(duration('90s')), dyn(timestamp('2020-01-01T00:00:00Z'))]}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/free/a', value: {'a': {'b': [1]}}}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/free/a', value: Object.spec.free.a{b: Object.spec.free.a.b{c: [1]}}}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/parts/-', value: Object.spec.parts{id: 'c'}}, JSONPatch{op: 'remove', path: '/spec/mode'}]"
- patch: ["[JSONPatch{op: 'add', path: '/spec/parts/0', value: {'id': 'c'}}]", "[JSONPatch{op: 'add', path: '/spec/trail', value: object.spec.parts[0].finish.colour}]"]
- patch: "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'a': 'b'}}, JSONPatch{op: 'add', path: '/metadata/name', value: 'other'}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/trail', value: object.none}]"
- apply: "Object{spec: Object.spec{parts: [Object.spec.parts{id: 'c'}, Object.spec.parts{id: 'a', size: 5}]}}"
- apply: "Object{kind: 'Other', spec: Object.spec{trail: 'x'}}"
- apply: "Object{spec: {'trail': 'x'}}"
- apply: "Object{spec: Object.spec{free: object.spec.free.map}}"
- apply: "Object{spec: Object.spec{?trail: object.spec.?none, free: Object.spec.free{n: 1.5}}}"
---
name: faulty-patches
reworded: true
requests: [{of: widget}, {of: pod}]
each:
- patch: "[JSONPatch{op: 'remove', path: '/spec/none'}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/none/deeper', value: 1}]"
- patch: "[JSONPatch{op: 'test', path: '/spec/none/deeper', value: 1}]"
- patch: "[JSONPatch{op: 'test', path: '/spec/containers/5', value: 1}]"
- patch: "[JSONPatch{op: 'add', path: '/spec/containers/0/args/4', value: 'x'}]"
- patch: "[JSONPatch{op: 'move', from: '/spec/none', path: '/spec/other'}]"
- patch: "[JSONPatch{op: 'move', path: '/spec/other'}]"
- patch: "[JSONPatch{op: 'merge', path: '/spec'}]"
- patch: "[JSONPatch{path: '/spec'}]"
- patch: "[JSONPatch{op: 'remove'}]"
- patch: "[JSONPatch{op: 'add', path: '', value: object}]"
- patch: "[JSONPatch{op: 'replace', path: '', value: object}]"
- patch: "[JSONPatch{op: 'add', path: '/metadata/labels/a', value: quantity('1')}]"
- patch: "[JSONPatch{op: 'add', path: '/metadata/labels/a', value: optional.of('a')}]"
- patch: "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {1: 'a'}}]"
- patch: "[JSONPatch{op: 'add', path: '/metadata/annotations', value: Object.wrong{a: 'a'}}]"
- patch: "[JSONPatch{op: 'add', path: '/metadata', value: Object.metadata{name: 'a', labels: Object.wrong{a: 'a'}}}]"
- apply: "Object{metadata: Object.wrong{labels: {'a': 'b'}}}"
- apply: "Object{metadata: Object.metadata{ownerReferences: [Object.metadata.wrong{uid: 'a', name: 'a', kind: 'A', apiVersion: 'v1'}]}}"
- apply: "Object{metadata: {'labels': {'a': 'b'}}}"
- apply: "Object{metadata: {'finalizers': ['example.com/a']}}"
- apply: "Object{metadata: {'labels': Object.metadata.labels{a: 'b'}}}"
- apply: "Object{metadata: Object.metadata{generation: 1u}}"
- apply: "Object{metadata: Object.metadata{generateName: b'a'}}"
- apply: "Object{metadata: Object.metadata{generateName: duration('1s')}}"
- apply: "Object{metadata: Object.metadata{labels: {'a': null}}}"
- apply: "Object{metadata: Object.metadata{labels: null}}"
- {apply: "Object{metadata: Object.metadata{none: 1}}", failurePolicy: Ignore}
- apply: "Object{spec: Object.spec{free: {'map': {'b': 2}}}}"
- apply: "Object{spec: Object.spec{parts: [{'id': 'c'}]}}"
- patch: "[JSONPatch{op: 'add', path: '/metadata', value: Object.metadata{name: 'a', ownerReferences: [{'uid': 'a'}]}}]"
---
name: undecodable
reworded: true
requests: [{of: pod}]
each:
- patch: "[JSONPatch{op: 'add', path: '/kind', value: 'Secret'}]"
- patch: "[JSONPatch{op: 'add', path: '/apiVersion', value: 'v2'}]"
- {patch: "[JSONPatch{op: 'add', path: '/spec/none', value: 1}]", failurePolicy: Ignore}
---
name: go-types
requests: [{of: pod}]
each:
- patch: >-
    [JSONPatch{op: 'add', path: '/spec/hostPID', value: false}, JSONPatch{op: 'add', path: '/spec/hostUsers', value: false},
    JSONPatch{op: 'add', path: '/spec/hostname', value: ''}, JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}},
    JSONPatch{op: 'add', path: '/spec/affinity', value: {}}, JSONPatch{op: 'add', path: '/spec/volumes', value: []},
    JSONPatch{op: 'add', path: '/spec/os', value: null}, JSONPatch{op: 'add', path: '/metadata/labels/a', value: null}]
- patch: >-
    [JSONPatch{op: 'replace', path: '/spec/containers/0/tty', value: false}, JSONPatch{op: 'remove', path: '/spec/containers/0/resources'},
    JSONPatch{op: 'remove', path: '/spec/containers/0/env/0/value'}, JSONPatch{op: 'remove', path: '/metadata/labels/app'},
    JSONPatch{op: 'add', path: '/spec/containers/0/args/-', value: null}]
- apply: >-
    Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', stdin: false,
    ports: [Object.spec.containers.ports{containerPort: 80, hostPort: 0}],
    securityContext: Object.spec.containers.securityContext{runAsUser: 0, privileged: false}}]}}
- apply: >-
    Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', resources: Object.spec.containers.resources{requests: {
    'cpu': '0.5', 'memory': '1024Mi', 'ephemeral-storage': '1.5Gi', 'kubernetes.io/a': '1000', 'kubernetes.io/b': '12e5',
    'kubernetes.io/c': '0.5Ki', 'kubernetes.io/d': '0Mi', 'kubernetes.io/e': '1000m', 'kubernetes.io/f': '1.0', 'kubernetes.io/g': '1500M'}}}]}}
- patch: >-
    [JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests', value: {'cpu': dyn(2), 'memory': dyn(0.25)}},
    JSONPatch{op: 'add', path: '/spec/containers/0/env/0', value: {'name': dyn('B'), 'valueFrom': dyn({'resourceFieldRef': {'resource': 'limits.cpu'}})}}]
- patch:
  - "[JSONPatch{op: 'add', path: '/spec/hostPID', value: false}]"
  - "[JSONPatch{op: 'add', path: '/metadata/labels/seen', value: string(has(object.spec.hostPID))}]"
