# A source is an object that HNC may propagate. A copy is one that it has, and carries the label
# hnc.x-k8s.io/inherited-from.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-object
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [rbac.authorization.k8s.io]
      apiVersions: [v1]
      resources: [roles, rolebindings]
      operations: [CREATE, UPDATE, DELETE]
    - kindsFrom: params.propagatedKinds
      operations: [CREATE, UPDATE, DELETE]
      scope: Namespaced
  timeoutSeconds: 3
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  - name: managed  # OBJ-0
    expression: hnc.isManaged(request.namespace, params)
  - name: not-deleting-a-source
    expression: request.operation != 'DELETE' || hnc.isCopy(oldObject.metadata)

  lookups:
  - {name: config, apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, fields: [spec.resources]}
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields: [metadata.deletionTimestamp]
    indexes:
      ancestor: hnc.selfAndAncestors(object.metadata)
  - name: sources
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
    indexes:
      name: >-
        hnc.isCopy(object.metadata) ? []
        : [object.metadata.name, object.metadata.namespace + '/' + object.metadata.name]

  variables:
  - name: mode
    expression: |-
      request.kind.group == 'rbac.authorization.k8s.io' ? 'Propagate'
      : hnc.firstMode(hnc.entries(lookups.config.get('config')).filter(entry,
          request.kind.group.startsWith(entry.?group.orValue(''))
          && entry.resource.lowerAscii() in [request.resource.resource, request.kind.kind.lowerAscii()]))
  - name: new
    expression: 'object == null ? {} : object.metadata'
  - name: old
    expression: 'oldObject == null ? {} : oldObject.metadata'
  - name: origin
    expression: hnc.origin(variables.new)
  - name: oldOrigin
    expression: hnc.origin(variables.old)
  # OBJ-0: an object of a type that does not propagate is neither.
  - name: isCopy
    expression: variables.origin.or(variables.oldOrigin).hasValue() && hnc.propagates(variables.mode)
  - name: isSource
    expression: "!variables.isCopy && hnc.propagates(variables.mode)"

  # The annotations that say where a source goes.
  - name: keys
    expression: >-
      ['propagate.hnc.x-k8s.io/select', 'propagate.hnc.x-k8s.io/treeSelect',
       'propagate.hnc.x-k8s.io/none', 'propagate.hnc.x-k8s.io/all']
  - name: annotations
    expression: variables.new.?annotations.orValue({})
  - name: used
    expression: variables.keys.filter(key, hnc.annotation(variables.new, key) != '')
  # The new value of each one that changes.
  - name: changed
    expression: |-
      variables.keys.transformMapEntry(i, key,
        hnc.annotation(variables.new, key) != hnc.annotation(variables.old, key),
        {key: hnc.annotation(variables.new, key)})
  - name: select
    expression: variables.changed[?'propagate.hnc.x-k8s.io/select'].orValue('')
  - name: trees
    expression: hnc.splitTrees(variables.changed[?'propagate.hnc.x-k8s.io/treeSelect'].orValue(''))

  # The descendants that have a source of this kind and name. A small subtree is asked namespace by
  # namespace, so that namesakes elsewhere cost nothing; a large one in a single lookup.
  - name: descendants
    expression: |-
      lookups.namespaces.by('ancestor', request.namespace).transformMapEntry(i, ns,
        ns.metadata.name != request.namespace && hnc.isManaged(ns.metadata.name, params),
        {ns.metadata.name: ns.metadata.labels})
  - name: clashes
    expression: |-
      cel.bind(name, variables.new.?name.orValue(''),
        size(variables.descendants) <= 50
          ? variables.descendants.map(ns, lookups.sources.by('name', ns + '/' + name)).flatten()
          : lookups.sources.by('name', name).filter(it, it.metadata.namespace in variables.descendants)
      ).filter(it, it.kind == object.kind && it.apiVersion == object.apiVersion)
       .map(it, hnc.clash(object, variables.mode, it.metadata.namespace, variables.descendants[it.metadata.namespace]))
  - name: overwrites
    expression: hnc.overwrites(variables.clashes, params)

  # The other way round: the sources in ancestors whose copies would replace a new object.
  - name: here
    expression: lookups.namespaces.get(request.namespace).?metadata.orValue({})
  - name: arriving
    expression: |-
      hnc.overwrites(hnc.selfAndAncestors(variables.here)
        .filter(ns, ns != request.namespace && hnc.isManaged(ns, params))
        .map(ns, lookups.sources.by('name', ns + '/' + variables.new.?name.orValue(''))).flatten()
        .filter(it, it.kind == object.kind && it.apiVersion == object.apiVersion)
        .map(it, hnc.clash(it, variables.mode, request.namespace, variables.here.?labels.orValue({}))), params)

  validations:
  # OBJ-1
  - forEach: variables.annotations
    expression: >-
      !index.matches(r'^[^./]*\.hnc\.x-k8s\.io(/|$)') || index in variables.keys || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[{index}]
    messageExpression: "'HNC has no such annotation; use one of ' + variables.keys.join(', ')"
  # OBJ-2
  - expression: hnc.isSelector(variables.select) || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[propagate.hnc.x-k8s.io/select]
    messageExpression: >-
      labelSelectorError(variables.select).orValue('HNC does not take the operators !=, < and >')
      + '; write a label selector with =, ==, in, notin, key or !key'
  # OBJ-3. An empty item is a bad one (Q7).
  - forEach: variables.trees
    expression: hnc.isTree(item) || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[propagate.hnc.x-k8s.io/treeSelect]
    messageExpression: strings.quote(item) + ' is not the name of a namespace; write each item as name or !name'
  - expression: size(variables.trees.filter(tree, tree != '' && !tree.startsWith('!'))) <= 1 || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[propagate.hnc.x-k8s.io/treeSelect]
    messageExpression: >-
      'only one item may be without !; keep one of ' + variables.trees.filter(tree, !tree.startsWith('!')).join(', ')
  # OBJ-4
  - forEach: "['propagate.hnc.x-k8s.io/none', 'propagate.hnc.x-k8s.io/all']"
    expression: hnc.isBoolean(variables.changed[?item].orValue('')) || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[{item}]
    message: not a boolean; write "true" or "false"
  # OBJ-5
  - expression: size(variables.changed) == 0 || size(variables.used) <= 1 || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations
    messageExpression: "'keep only one of ' + variables.used.join(', ')"
  # OBJ-6
  - expression: "!variables.isSource || size(variables.overwrites) == 0"
    reason: Conflict
    message: >-
      this would overwrite its namesakes in many descendants;
      rename it, or make propagate.hnc.x-k8s.io/none=true its only propagation annotation
    messageExpression: |-
      'this would overwrite the %s of the same name in %s; '
        .format([object.kind, variables.overwrites.map(clash, clash.into).join(', ')])
      + (hnc.isPermanent(object) ? '' : 'rename it, delete those, or ')
      + 'leave them out with ' + variables.keys[1] + hnc.inPlaceOfOthers(variables.new, 'treeSelect')
  # OBJ-6, until the controller has made the copy. From then on the API server says that the name is taken.
  - forEach: "request.operation == 'CREATE' && variables.isSource && !hnc.isPermanent(object) ? variables.arriving : []"
    expression: >-
      lookups.sources.list(request.namespace).exists(it,
        it.kind == object.kind && it.apiVersion == object.apiVersion && it.metadata.name == object.metadata.name)
    reason: Conflict
    messageExpression: hnc.overwriteMessage(item)
  # OBJ-7
  - expression: request.operation != 'CREATE' || !variables.isCopy
    reason: Forbidden
    fieldPath: metadata.labels[hnc.x-k8s.io/inherited-from]
    message: only HNC may create an object with this label; remove it
  # OBJ-8
  - expression: >-
      request.operation != 'DELETE' || !variables.isCopy
      || lookups.namespaces.get(request.namespace).optMap(ns, has(ns.metadata.deletionTimestamp)).orValue(true)
    reason: Forbidden
    messageExpression: >-
      'HNC propagated this object from %s; delete it there, or leave this namespace out with %s'
        .format([variables.oldOrigin.value(), variables.keys[1]])
  # OBJ-9
  - expression: request.operation != 'UPDATE' || variables.origin == variables.oldOrigin || !variables.isCopy
    reason: Forbidden
    fieldPath: metadata.labels[hnc.x-k8s.io/inherited-from]
    message: only HNC may add, change or remove this label; leave it as it was
  # OBJ-10
  - expression: |-
      request.operation != 'UPDATE' || variables.origin != variables.oldOrigin || !variables.isCopy
      || ['labels', 'annotations'].all(key, variables.new[?key].orValue({}) == variables.old[?key].orValue({}))
         && [object, oldObject].all(side, side.all(key, key in ['metadata', 'status'] || object[?key] == oldObject[?key]))
    reason: Forbidden
    messageExpression: "'HNC propagated this object from %s; change it there'.format([variables.oldOrigin.value()])"
