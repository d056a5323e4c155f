apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [CREATE, UPDATE]
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1

  lookups:
  - name: served
    apiVersion: meta.k8s.io/v1
    kind: APIResource
    indexes:
      name: '[object.name, object.singularName]'
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields: []
    indexes:
      depth: object.metadata.labels.transformList(key, depth, hnc.isTreeLabel(key), depth)
  - name: objects
    kindsFrom: params.propagatedKinds
    fields:
    - type
    - metadata.finalizers
    - metadata.annotations[propagate.hnc.x-k8s.io/select]
    - metadata.annotations[propagate.hnc.x-k8s.io/treeSelect]
    - metadata.annotations[propagate.hnc.x-k8s.io/none]
    - metadata.annotations[propagate.hnc.x-k8s.io/all]
    - metadata.annotations[openshift.io/description]

  variables:
  # What each entry names, if anything. As for kubectl, its group may be cut short or left out.
  - name: resolved
    expression: |-
      hnc.entries(object).map(entry, lookups.served.by('name', entry.resource.lowerAscii())
        .filter(served, served.group.startsWith(entry.?group.orValue('')))
        .sortBy(served, size(served.group)).first())
  - name: names
    expression: variables.resolved.map(served, served.?metadata.?name.orValue(''))

  # The kinds that start to propagate, or to propagate more.
  - name: starting
    expression: |-
      params.propagatedKinds.map(kind, {'type': [kind.apiVersion, kind.kind],
        'oldMode': oldObject == null ? 'Ignore' : hnc.modeOf(kind, oldObject), 'mode': hnc.modeOf(kind, object)})
      .filter(it, hnc.propagates(it.mode) && !(it.oldMode in ['Propagate', it.mode]))
  # Only a namespace with a parent has a depth of 1. One that is no longer managed keeps its labels.
  - name: children
    expression: lookups.namespaces.by('depth', '1').filter(ns, hnc.isManaged(ns.metadata.name, params))
  # The sources of those kinds that have a namesake in a descendant.
  - name: clashes
    expression: |-
      variables.starting.map(kind, variables.children.map(ns,
        cel.bind(own, lookups.objects.list(ns.metadata.name)
                        .filter(it, it.kind == kind.type[1] && it.apiVersion == kind.type[0] && !hnc.isCopy(it.metadata))
                        .transformMapEntry(i, it, {it.metadata.name: true}),
          size(own) == 0 ? [] : ns.metadata.labels
            .transformList(key, depth, hnc.isTreeLabel(key) && depth != '0', lookups.objects.list(key.split('.')[0]))
            .flatten()
            .filter(it, it.metadata.name in own
              && it.kind == kind.type[1] && it.apiVersion == kind.type[0] && !hnc.isCopy(it.metadata))
            .map(it, hnc.clash(it, kind.mode, ns.metadata.name, ns.metadata.labels)))
      ).flatten()).flatten()
  - name: overwrites
    expression: hnc.overwrites(variables.clashes, params)

  validations:
  - forEach: variables.names
    checks:
    # CFG-2
    - expression: item != ''
      fieldPath: spec.resources[{index}]
      message: the cluster serves no such resource; compare group and resource with kubectl api-resources
    - expression: variables.resolved[index].value().namespaced
      fieldPath: spec.resources[{index}]
      messageExpression: item + ' are not namespaced, so they cannot propagate; remove the entry'
    # CFG-3
    - expression: "!(item in ['roles.rbac.authorization.k8s.io', 'rolebindings.rbac.authorization.k8s.io'])"
      fieldPath: spec.resources[{index}]
      message: Roles and RoleBindings always propagate; remove the entry
    # CFG-4
    - expression: variables.names.indexOf(item) == index
      fieldPath: spec.resources[{index}]
      messageExpression: >-
        'entry %d already gives %s a mode; keep one of the two'.format([variables.names.indexOf(item), item])
  # CFG-5
  - forEach: variables.overwrites
    expression: 'false'
    reason: Conflict
    messageExpression: >-
      hnc.overwriteMessage(item)
      + (hnc.isSentTo(item.source.metadata, 'AllowPropagate', item.labels) ? '' : ', or use the mode AllowPropagate')
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config-deletion
spec:
  imports: [{name: hnc-library, as: hnc}]
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [DELETE]
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  validations:
  # CFG-1
  - expression: oldObject.metadata.name != 'config'
    reason: Forbidden
    message: HNC needs its configuration; empty spec.resources instead of deleting it
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config-unwatched
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [CREATE, UPDATE]
  validationActions: [Warn]
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  variables:
  - name: watched
    expression: >-
      params.propagatedKinds
      + ['Role', 'RoleBinding'].map(kind, {'apiVersion': 'rbac.authorization.k8s.io/v1', 'kind': kind})
  - name: unwatched
    expression: hnc.entries(object).filter(entry, !variables.watched.exists(kind, hnc.namesKind(entry, kind)))
  validations:
  - expression: size(variables.unwatched) == 0
    messageExpression: >-
      'Doorward does not watch %s, so it neither protects their copies nor sees what they would overwrite; '
        .format([variables.unwatched.map(entry, entry.resource).join(', ')])
      + 'add their kinds to propagatedKinds in the hnc pack'
