# Guards the three ways in which a namespace gets another parent: writing its HierarchyConfiguration,
# deleting that (Q4), and annotating the namespace as a subnamespace (Q5).
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-parent
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hierarchyconfigurations]
      operations: [CREATE, UPDATE, DELETE]
    - {apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
  includeLifelines: true
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  - name: hierarchy-is-managed
    expression: request.kind.kind == 'Namespace' || hnc.isManaged(request.namespace, params)
  - name: deleted-hierarchy-has-a-parent
    expression: request.operation != 'DELETE' || oldObject.?spec.?parent.orValue('') != ''
  # These three keep every other write of a namespace away from the webhook.
  - name: namespace-is-managed
    expression: >-
      request.kind.kind != 'Namespace' || !has(object.metadata.name) || hnc.isManaged(object.metadata.name, params)
  - name: namespace-is-a-subnamespace
    expression: request.kind.kind != 'Namespace' || hnc.isSubnamespace(object.metadata)
  - name: namespace-was-not-that-subnamespace
    expression: >-
      request.kind.kind != 'Namespace' || oldObject == null
      || hnc.subnamespaceOf(oldObject.metadata) != hnc.subnamespaceOf(object.metadata)
      || hnc.isExternal(oldObject.metadata)

  lookups:
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields:
    - metadata.deletionTimestamp
    - metadata.annotations[hnc.x-k8s.io/managed-by]
    - metadata.annotations[hnc.x-k8s.io/subnamespace-of]
    indexes:
      ancestor: hnc.selfAndAncestors(object.metadata)
  - name: hierarchies
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    fields: [spec.parent]
    consistency: Serializable  # Of two moves that would close a loop, one is refused.
  # These two decide whether permissions are reviewed at all, so they do not trust the cache.
  - {name: liveNamespaces, apiVersion: v1, kind: Namespace, fields: [], consistency: Strong}
  - name: liveHierarchies
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    fields: [spec.parent]
    consistency: Strong
  - {name: config, apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, fields: [spec.resources]}
  - name: objects
    kinds:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}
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
  # The namespace that moves, as it stands. `namespaceObject` is read live if the cache lacks it (HC-4).
  - name: byAnnotation
    expression: request.kind.kind == 'Namespace'
  - name: name
    expression: "variables.byAnnotation ? object.metadata.?name.orValue('') : request.namespace"
  - name: before
    expression: >-
      !variables.byAnnotation ? dyn(namespaceObject.metadata) : oldObject != null ? oldObject.metadata : {}
  - name: external
    expression: hnc.isExternal(variables.before)
  - name: anchoredIn
    expression: hnc.anchoredIn(variables.before)
  - name: goesWithItsNamespace
    expression: request.operation == 'DELETE' && has(variables.before.deletionTimestamp)

  # The move. '' stands for no parent.
  - name: from
    expression: >-
      variables.external ? ''
      : variables.anchoredIn != '' ? variables.anchoredIn
      : lookups.liveHierarchies.get(variables.name, 'hierarchy').orValue(oldObject).?spec.?parent.orValue('')
  - name: to
    expression: >-
      variables.byAnnotation ? hnc.subnamespaceOf(object.metadata)
      : request.operation == 'DELETE' ? ''
      : object.?spec.?parent.orValue('')
  - name: moves
    expression: "!variables.goesWithItsNamespace && variables.from != variables.to"

  # The ancestors before and after the move, nearest first. Tree labels would lag behind another move.
  - name: ancestries
    expression: |-
      [variables.from, variables.to].map(parent, parent.follow(name, lookups.namespaces.get(name).optMap(ns,
        !hnc.isManaged(name, params) || hnc.isExternal(ns.metadata) ? ''
        : hnc.isSubnamespace(ns.metadata) ? hnc.subnamespaceOf(ns.metadata)
        : lookups.hierarchies.get(name, 'hierarchy').?spec.?parent.orValue(''))))
  - {name: old, expression: 'variables.ancestries[0]'}
  - {name: new, expression: 'variables.ancestries[1]'}
  - name: managed
    expression: (variables.old + variables.new).filter(name, hnc.isManaged(name, params))
  - name: present
    expression: variables.managed.filter(name, lookups.namespaces.get(name).hasValue())
  - name: isPossible
    expression: >-
      variables.moves && (variables.to == '' || variables.to in variables.present && !(variables.name in variables.new))

  # Where the user needs permissions. A parent that seems to be gone is asked for once more (HC-12), and if it
  # is, the new one is still reviewed (Q3).
  - name: leavesATree
    expression: >-
      variables.from in variables.present
      || variables.from in variables.managed && lookups.liveNamespaces.get(variables.from).hasValue()
  - name: reviews
    expression: |-
      cel.bind(join, variables.to == '' ? [] : [{'where': variables.to, 'role': 'the new parent'}],
        !variables.leavesATree ? join
        : variables.old.last() != variables.new.last()
          ? [{'where': variables.old.last().value(), 'role': 'the root of the tree that is left'}] + join
        : [{'where': variables.old.filter(name, name in variables.new)[0],
            'role': 'the nearest ancestor that the old and the new parent share'}])

  # The sources above the new place, and the namesakes that they would meet in the subtree that moves.
  - name: modes
    expression: |-
      params.propagatedKinds.map(kind,
        {'type': [kind.apiVersion, kind.kind], 'mode': hnc.modeOf(kind, lookups.config.get('config'))})
  - name: offered
    expression: |-
      variables.new.map(name, name in variables.present, lookups.objects.list(name)).flatten()
        .filter(source, !hnc.isCopy(source.metadata))
        .map(source, {'source': source, 'mode':
          source.apiVersion == 'rbac.authorization.k8s.io/v1' ? 'Propagate'
          : variables.modes.filter(known, known.type == [source.apiVersion, source.kind])[0].mode})
        .filter(offer, hnc.propagates(offer.mode))
  # A namespace that is no longer managed keeps its tree labels, but receives nothing.
  - name: subtree
    expression: |-
      [{'name': variables.name, 'labels': variables.before.?labels.orValue({})}]
      + lookups.namespaces.by('ancestor', variables.name).map(ns, ns.metadata)
          .filter(ns, ns.name != variables.name && hnc.isManaged(ns.name, params))
  # The labels that the old and the new parent hand down.
  - name: inherited
    expression: |-
      [variables.from, variables.to].map(parent,
        lookups.namespaces.get(parent).?metadata.?labels.orValue({}).transformMap(key, value,
          hnc.isTreeLabel(key) || hnc.matchesAny(key, params.managedNamespaceLabels), value))
  - name: labelsAfter
    expression: |-
      variables.subtree.transformMapEntry(i, ns, {ns.name:
        cel.bind(lost, variables.inherited[0], cel.bind(gained, variables.inherited[1],
        cel.bind(depth, int(ns.labels[?hnc.treeLabel(variables.name)].orValue('0')) + 1,
          (ns.labels.filter(key, !(key in lost || key in gained)) + gained.map(key, key)).transformMapEntry(j, key, {key:
            !(key in gained) ? ns.labels[key]
            : hnc.isTreeLabel(key) ? string(int(gained[key]) + depth)
            : gained[key]}))))})
  - name: clashes
    expression: |-
      size(variables.offered) == 0 ? [] : variables.subtree.map(ns,
        cel.bind(own, lookups.objects.list(ns.name)
                        .filter(it, !hnc.isCopy(it.metadata))
                        .transformMapEntry(i, it, {it.apiVersion + it.kind + '/' + it.metadata.name: true}),
          variables.offered
            .filter(offer, offer.source.apiVersion + offer.source.kind + '/' + offer.source.metadata.name in own)
            .map(offer, hnc.clash(offer.source, offer.mode, ns.name, variables.labelsAfter[ns.name])))
      ).flatten()
  - name: overwrites
    expression: hnc.overwrites(variables.clashes, params)

  validations:
  # HC-5. A namespace that is halted itself may be repaired; one below it has to wait for that.
  - expression: >-
      variables.goesWithItsNamespace || !(variables.from in variables.present) || variables.name in variables.old
      || variables.old.all(name, name in variables.present) && variables.old == variables.old.distinct()
    reason: Forbidden
    messageExpression: >-
      'HNC has halted the ancestors (%s), which end in a loop or in a missing or unmanaged parent; repair that first'
        .format([variables.old.join(' -> ')])
  # HC-6
  - expression: variables.byAnnotation || !variables.external || variables.to == ''
    reason: Forbidden
    messageExpression: >-
      '%s is managed by %s, so it cannot have a parent; leave spec.parent out'
        .format([variables.name, strings.quote(hnc.manager(variables.before))])
  # HC-7
  - expression: variables.byAnnotation || variables.anchoredIn == '' || !variables.moves
    reason: Conflict
    messageExpression: >-
      '%s is a subnamespace, so spec.parent must stay %s'.format([variables.name, variables.anchoredIn])
  # HC-8
  - expression: variables.to == '' || !variables.moves || variables.to in variables.present
    reason: Forbidden
    messageExpression: >-
      'HNC manages no namespace called %s; create it first, or choose another parent'
        .format([strings.quote(variables.to)])
  # HC-9
  - expression: "!variables.moves || !(variables.name in variables.new)"
    reason: Conflict
    messageExpression: >-
      'this would close the loop %s -> %s; choose a parent outside the subtree'
        .format([variables.name, variables.new.slice(0, variables.new.indexOf(variables.name) + 1).join(' -> ')])
  # HC-10
  - forEach: 'variables.isPossible ? variables.overwrites : []'
    expression: 'false'
    reason: Conflict
    messageExpression: hnc.overwriteMessage(item)
  # HC-11
  - forEach: 'variables.isPossible ? variables.reviews : []'
    expression: >-
      authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(item.where)
        .check('update').allowed()
    reason: Unauthorized
    messageExpression: >-
      '%s may not update hierarchyconfigurations in %s, which is %s; ask one of its administrators to make the move'
        .format([request.userInfo.username, item.where, item.role])
