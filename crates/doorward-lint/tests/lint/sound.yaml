# Policies that are right, and that a simpler checker would take for wrong.
parts:
- &widgets {apiGroups: [example.com], resources: [widgets]}
- &mixed {apiGroups: ["", apps, batch], resources: [pods, deployments, cronjobs]}
- &maps [{name: maps, apiVersion: v1, kind: ConfigMap}]
cases:
- {match: {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}, rule: "!has(object.spec) || !has(object.spec.anything)"}
- {match: {resources: ["pods/*"], operations: ["*"]}}
- {match: {resources: [pods/exec], operations: [CONNECT]}, rule: "!has(object.tty)"}
- {match: {resources: [pods/eviction]}, rule: "!has(object.deleteOptions)"}
- {match: {apiGroups: [apps], resources: [deployments/scale], operations: [UPDATE]}, rule: "object.spec.?replicas.orValue(0) < 9"}
- {match: {apiGroups: [apps], resources: [deployments]}, rule: "object.spec.replicas < 9 && object.spec.replicas != 1.0"}
- {match: {resources: [services]}, rule: "object.spec.type != 'NodePort'"}
- {match: {resources: [services]}, rule: "object.spec.?ports.orValue([]).all(p, p.targetPort != 22 && p.targetPort != 'ssh')"}
- {match: {resources: [secrets]}, rule: "object.?data.orValue({}).all(k, v, size(v) < 9 && k != '')"}
- {match: {resources: [nodes]}, includeLifelines: true}
- match: *mixed
  rule: >-
    (object.kind == 'Pod' ? object.spec : object.kind == 'CronJob' ? object.spec.jobTemplate.spec.template.spec
    : object.spec.template.spec).containers.all(c, c.name != 'a')
- {match: *mixed, rule: "!has(object.spec.schedule) || object.spec.schedule != '* * * * *'"}
- {match: *mixed, rule: "request.resource.resource != 'pods' || object.spec.containers.size() < 9"}
- {match: *mixed, rule: "!(object.kind in ['Deployment']) || object.spec.replicas < 9"}
- {match: *mixed, matchConditions: [{name: a, expression: "object.kind == 'Pod'"}], rule: "object.spec.containers.size() < 9"}
- {match: *widgets, rule: "object.spec.owner != '' && object.spec.size < 9 && object.metadata.name != ''"}
- {match: *widgets, rule: "object.spec.?extra.?whatever.orValue(1) != 'a'"}
- {match: *widgets, rule: "!has(object.spec.port) || object.spec.port == 80 || object.spec.port == 'http'"}
- {rule: "!has(object.spec.hostNetwork) || !object.spec.hostNetwork"}
- {rule: "has(object.spec.hostNetwork) ? !object.spec.hostNetwork : true"}
- {rule: "!(has(object.spec.hostNetwork) && object.spec.hostNetwork)"}
- {rule: "object.spec.hostNetwork == false || !has(object.spec.hostNetwork)"}
- {rule: "!object.spec.?priority.hasValue() || object.spec.priority < 9"}
- {rule: "has(object.metadata.labels) && 'a' in object.metadata.labels && object.metadata.labels['a'] != ''"}
- {rule: "object.metadata.?labels[?'example.com/a'].orValue('') != ''"}
- {rule: "!has(object.metadata.labels) || object.metadata.labels.all(k, object.metadata.labels[k] != '')"}
- {rule: "object.spec.containers.all(c, c.imagePullPolicy == 'Always' && !c.image.endsWith(':latest'))"}
- {rule: "object.spec.containers.filter(c, has(c.ports)).all(c, c.ports.all(p, p.protocol == 'TCP'))"}
- {rule: "object.spec.containers.all(c, quantity(c.resources.?limits.?cpu.orValue('0')).isLessThan(quantity('2')))"}
- {rule: "object.spec.containers.map(c, {'n': c.name}).all(it, it.n != '')"}
- {rule: "namespaceObject.metadata.labels['kubernetes.io/metadata.name'] != 'a'"}
- {rule: "!('a' in request.userInfo.groups) && request.namespace != 'a' && !request.dryRun"}
- {matchConditions: [{name: a, expression: has(object.spec.volumes)}], rule: "object.spec.volumes.size() < 9"}
- validations: [{expression: has(object.spec.nodeName)}, {expression: "object.spec.nodeName != 'a'"}]
- variables: [{name: isSet, expression: has(object.spec.priority)}]
  rule: "!variables.isSet || object.spec.priority < 9"
- {match: {operations: [CREATE, UPDATE]}, rule: "oldObject == null || object.spec == oldObject.spec"}
- {match: {operations: [CREATE, UPDATE]}, rule: "request.operation == 'CREATE' || object.spec == oldObject.spec"}
- {match: {operations: ["*"]}, rule: "(object != null ? object : oldObject).spec.containers.size() < 9"}
- {params: {limit: 3}, rule: "object.spec.containers.size() < params.limit + params.?slack.orValue(0)"}
- {lookups: *maps, rule: "lookups.maps.get('a', 'b').?data.?open.orValue('') == 'true'"}
- {params: {enabled: false}, matchConditions: [{name: a, expression: params.enabled}]}
- {match: {apiGroups: ["*"], resources: ["*"]}, matchConditions: [{name: a, expression: "request.kind.kind == 'Gadget'"}]}
- patch: "has(object.metadata.labels) ? [JSONPatch{op: 'add', path: '/metadata/labels/example.com~1a', value: 'b'}] : []"
- {patch: "[JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'a'}}]"}
- {rule: "object.spec.containers.all(c, has(c.securityContext))"}
- {rule: "object.spec.containers.all(c, has(c.resources) && has(c.resources.limits))"}
- {rule: "!has(object.spec.priorityClassName) || object.spec.?priorityClassName.value() != 'a'"}
- {rule: "object.spec.?nodeName == optional.none() || object.spec.?nodeName.value() != 'a'"}
- {rule: "object.spec.containers.first().value().name != 'a'"}
- {rule: "object.spec.containers.map(c, c.?workingDir).filter(it, it.hasValue()).all(it, it.value() != '/')"}
- {validations: [{expression: has(object.metadata.labels), fieldPath: metadata.labels.app.kubernetes.io/name}]}
- {lookups: *maps, rule: "cel.bind(it, lookups.maps.get('a', 'b'), it.hasValue() ? has(it.value().data) : false)"}
- {lookups: *maps, rule: "cel.bind(it, lookups.maps.get('a', 'b'), it.?data.hasValue() && has(it.value().binaryData))"}
- lookups: *maps
  variables: [{name: it, expression: "lookups.maps.get('a', 'b')"}, {name: found, expression: variables.it.value()}]
  validations: [{expression: variables.it.hasValue()}, {expression: has(variables.found.data)}]
- lookups: *maps
  variables: [{name: it, expression: "lookups.maps.get('a', 'b')"}]
  validations: [{forEach: "variables.it.hasValue() ? [1] : []", expression: has(variables.it.value().data)}]
