# Each case has one slip. `finds` has the id of its finding, and a part of the message or the help.
parts:
- &widgets {apiGroups: [example.com], resources: [widgets]}
- &deployments {apiGroups: [apps], resources: [deployments]}
- &maps [{name: maps, apiVersion: v1, kind: ConfigMap}]
cases:
- {match: {resources: [pod]}, finds: [unknown-resource, "`pods`"]}
- {match: {resources: [Pods]}, finds: [unknown-resource, "`pods`"]}
- {match: {resources: [Pod]}, finds: [unknown-resource, "`pods`"]}
- {match: {resources: [pods, secret]}, finds: [unknown-resource, "`secrets`"]}
- {match: {resources: [pods/exce], operations: [CONNECT]}, finds: [unknown-resource, exec]}
- {match: {resources: [deployments]}, finds: [unknown-resource, apps]}
- {match: {apiGroups: [core]}, finds: [unknown-resource, '""']}
- {match: {apiGroups: [apps/v1], resources: [deployments]}, finds: [unknown-resource, "`apps`"]}
- {match: {apiGroups: [networking.k8s.oi], resources: [ingresses]}, finds: [unknown-resource, networking.k8s.io]}
- {match: {apiVersions: [v1beta1]}, finds: [unknown-resource, "`v1`"]}
- {match: {apiGroups: [example.com], resources: [widget]}, finds: [unknown-resource, "`widgets`"]}
- {match: {apiGroups: [other.example.org], resources: [things]}, finds: [no-schema, other.example.org]}
- {match: {scope: Cluster}, finds: [matches-nothing, ""]}
- {match: {resources: [pods/exec]}, finds: [matches-nothing, CONNECT]}
- {matchConditions: [{name: a, expression: "false"}], finds: [matches-nothing, condition]}
- {matchConditions: [{name: a, expression: "request.operation == 'UPDATE'"}], finds: [matches-nothing, condition]}
- {match: {resourceNames: ["web-*"]}, finds: [matches-nothing, startsWith]}
- {rule: "object.spec.containers.all(c, has(c.resources))", finds: [matches-nothing, inside]}
- {rule: has(object.spec.securityContext), finds: [matches-nothing, inside]}
- {match: {resources: [nodes]}, finds: [matches-nothing, includeLifelines]}
- lookups: [{name: maps, apiVersion: v1, kind: Configmap}]
  rule: lookups.maps.get('a', 'b').hasValue()
  finds: [unknown-kind, "`ConfigMap`"]
- lookups: [{name: all, apiVersion: v1, kind: Deployment}]
  rule: lookups.all.get('a', 'b').hasValue()
  finds: [unknown-kind, apps/v1]
- podTemplates: {extraKinds: [{apiVersion: v1, kind: Podtemplate, path: template}]}
  finds: [unknown-kind, "`PodTemplate`"]
- podTemplates: {extraKinds: [{apiVersion: v1, kind: PodTemplate, path: templte}]}
  finds: [unknown-field, "`template`"]

- {rule: "!has(object.spec.hostNetwrok)", finds: [unknown-field, "`hostNetwork`"]}
- {rule: "!object.spec.?hostnetwork.orValue(false)", finds: [unknown-field, "`hostNetwork`"]}
- {rule: "!('hostNetwrok' in object.spec)", finds: [unknown-field, "`hostNetwork`"]}
- {rule: "object.spec['contianers'].size() > 0", finds: [unknown-field, "`containers`"]}
- {rule: "object.spec.containers.all(c, has(c.imgae))", finds: [unknown-field, "`image`"]}
- rule: "object.spec.containers.filter(c, c.name != '').map(c, c.resources).all(r, has(r.limit))"
  finds: [unknown-field, "`limits`"]
- rule: "(object.spec.containers + object.spec.?initContainers.orValue([])).all(i, c, has(c.comand))"
  finds: [unknown-field, "`command`"]
- {rule: "object.spec.?securityContext.optMap(s, has(s.runAsUsr)).orValue(true)", finds: [unknown-field, "`runAsUser`"]}
- {rule: "!has(object.spec.containers)", match: *deployments, finds: [unknown-field, template]}
- {rule: "!has(oldObject.spec.nodename)", match: {operations: [UPDATE]}, finds: [unknown-field, "`nodeName`"]}
- {rule: "has(namespaceObject.metadata.lables)", finds: [unknown-field, "`labels`"]}
- {rule: "request.userInfo.?usrname.orValue('') != 'a'", finds: [unknown-field, "`username`"]}
- {rule: "request.userInfo.user != 'a'", finds: [unknown-field, "`username`"]}
- {rule: "params.limt > 1", params: {limit: 3}, finds: [unknown-field, "`limit`"]}
- {rule: "has(object.spec.ownr)", match: *widgets, finds: [unknown-field, "`owner`"]}
- variables: [{name: a, expression: object.spec}, {name: b, expression: "variables.a.containers[0]"}]
  rule: has(variables.b.prots)
  finds: [unknown-field, "`ports`"]
- validations: [{forEach: object.spec.containers, expression: has(item.imgae)}]
  finds: [unknown-field, "`image`"]
- validations: [{expression: has(object.spec.nodeName), fieldPath: spec.nodeNmae}]
  finds: [unknown-field, "`nodeName`"]
- matchConditions: [{name: a, expression: has(object.metadata.lables)}]
  finds: [unknown-field, "`labels`"]
- {lookups: *maps, rule: "lookups.maps.get('a', 'b').?dtaa.hasValue()", finds: [unknown-field, "`data`"]}
- {lookups: *maps, rule: "lookups.maps.list('a').all(m, has(m.dtaa))", finds: [unknown-field, "`data`"]}
- lookups: [{name: maps, apiVersion: v1, kind: ConfigMap, fields: [dtaa]}]
  rule: lookups.maps.get('a', 'b').hasValue()
  finds: [unknown-field, "`data`"]
- lookups: [{name: maps, apiVersion: v1, kind: ConfigMap, fields: [binaryData]}]
  rule: lookups.maps.get('a', 'b').?data.hasValue()
  finds: [unknown-field, fields]
- patch: "[JSONPatch{op: 'add', path: '/spec/priorityClasName', value: 'a'}]"
  finds: [unknown-field, "`priorityClassName`"]
- mutations:
  - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{hostPid: false}}"}}
  finds: [unknown-field, "`hostPID`"]

- {rule: "object.spec.replicas == '3'", match: *deployments, finds: [type-mismatch, ""]}
- {rule: "object.spec.containers.all(c, c.resources.?limits.?cpu.orValue('1') < 2)", finds: [type-mismatch, quantity]}
- {rule: "object.spec.?hostNetwork.orValue(false) != 'true'", finds: [type-mismatch, ""]}
- {rule: "object.spec.containers.startsWith('a')", finds: [type-mismatch, startsWith]}
- {rule: "object.metadata.name", finds: [type-mismatch, bool]}
- {rule: "object.spec.restartPolicy != 'always'", finds: [type-mismatch, Always]}
- {rule: "request.operation != 'Create'", finds: [type-mismatch, CREATE]}
- {rule: "object.spec.size == 'large'", match: *widgets, finds: [type-mismatch, ""]}
- {rule: "quantity('1') < 2", finds: [type-mismatch, ""]}
- {rule: "object.metadata.?labels.?team != null", finds: [type-mismatch, hasValue]}
- {lookups: *maps, rule: "lookups.maps.get('a', 'b') != null", finds: [type-mismatch, hasValue]}
- {rule: "request.resource.resource != 'pod'", finds: [type-mismatch, "`pods`"]}
- {rule: "object.spec.replicas <= params.max", params: {max: "3"}, match: *deployments, finds: [type-mismatch, "`int()`"]}
- {rule: "'a' + object.spec.replicas != ''", match: *deployments, finds: [type-mismatch, "`string()`"]}
- lookups: [{name: all, apiVersion: v1, kind: Service, indexes: {port: object.spec.ports}}]
  rule: lookups.all.by('port', 80) == []
  finds: [type-mismatch, key]
- {patch: "[JSONPatch{op: 'append', path: '/spec/hostPID', value: false}]", finds: [type-mismatch, append]}
- {patch: "[JSONPatch{op: 'add', path: 'spec/hostPID', value: false}]", finds: [type-mismatch, slash]}
- {patch: "[JSONPatch{op: 'add', path: '/metadata/uid', value: 'a'}]", finds: [type-mismatch, uid]}
- {patch: "[JSONPatch{op: 'add', path: '/spec/containers/image', value: 'a'}]", finds: [unknown-field, position]}

- {rule: "object.spec.?priorityClassName.value() != 'a'", finds: [may-be-absent, hasValue]}
- {lookups: *maps, rule: "has(lookups.maps.get('a', 'b').value().data)", finds: [may-be-absent, hasValue]}
- {rule: "!has(object.stringData)", match: {resources: [secrets]}, finds: [may-be-absent, "`data`"]}
- {rule: "!object.spec.hostNetwork", finds: [may-be-absent, hostNetwork]}
- {rule: "object.metadata.?labels.orValue({})['team'] != ''", finds: [may-be-absent, team]}
- {rule: "has(object.spec.hostPID) && !object.spec.hostNetwork", finds: [may-be-absent, hostNetwork]}
- {rule: "has(object.spec.hostPID) || object.spec.hostPID", finds: [may-be-absent, hostPID]}
- {rule: "object.spec.note != ''", match: *widgets, finds: [may-be-absent, note]}
- {rule: "object.metadata.name != ''", match: {operations: [CREATE, DELETE]}, finds: [may-be-absent, DELETE]}
- {rule: "object.spec == oldObject.spec", match: {operations: [CREATE, UPDATE]}, finds: [may-be-absent, CREATE]}
- {patch: "[JSONPatch{op: 'add', path: '/metadata/labels/example.com~1a', value: 'b'}]", finds: [may-be-absent, /labels]}

- {variables: [{name: idle, expression: "1"}], finds: [unused, idle]}
- {lookups: *maps, finds: [unused, maps]}
- validationActions: [Audit]
  patch: "[JSONPatch{op: 'add', path: '/spec/hostPID', value: false}]"
  finds: [mutates-without-denying, ""]
- match: {apiGroups: [apps], resources: [replicasets]}
  patch: "[JSONPatch{op: 'add', path: '/spec/template/spec/hostPID', value: false}]"
  finds: [mutates-replicasets, Deployment]
- patch: "[JSONPatch{op: 'add', path: '/spec/imagePullSecrets', value: [{'name': 'a'}]}]"
  finds: [breaks-mirror-pods, mirror]
