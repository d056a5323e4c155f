# A source is an object that HNC may propagate. A copy is one that it has, and carries the label
# hnc.x-k8s.io/inherited-from.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-object
spec:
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
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
  - name: managed  # OBJ-0
    expression: >-
      !(request.namespace in params.excludedNamespaces)
      && request.namespace.matches('^' + params.includedNamespaceRegex + '$')
  - name: not-deleting-a-source
    expression: >-
      request.operation != 'DELETE'
      || has(oldObject.metadata.labels) && 'hnc.x-k8s.io/inherited-from' in oldObject.metadata.labels

  lookups:
  - {name: config, apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, fields: [spec.resources]}
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields: [metadata.deletionTimestamp]
    indexes:
      ancestor: >-
        object.metadata.labels.filter(key, key.endsWith('.tree.hnc.x-k8s.io/depth')).map(key, key.split('.')[0])
  - name: sources
    kinds:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}
    kindsFrom: params.propagatedKinds
    fields: []
    indexes:
      name: >-
        object.metadata.?labels[?'hnc.x-k8s.io/inherited-from'].hasValue() ? []
        : [object.metadata.name, object.metadata.namespace + '/' + object.metadata.name]

  variables:
  - name: mode
    expression: |-
      request.kind.group == 'rbac.authorization.k8s.io' ? 'Propagate'
      : lookups.config.get('config').?spec.?resources.orValue([]).filter(entry,
          request.kind.group.startsWith(entry.?group.orValue(''))
          && entry.resource.lowerAscii() in [request.resource.resource, request.kind.kind.lowerAscii()]
        ).map(entry, entry.?mode.orValue('Propagate')).first().orValue('Ignore')
  - name: new
    expression: 'object == null ? {} : object.metadata'
  - name: old
    expression: 'oldObject == null ? {} : oldObject.metadata'
  - name: origin
    expression: variables.new.?labels[?'hnc.x-k8s.io/inherited-from']
  - name: oldOrigin
    expression: variables.old.?labels[?'hnc.x-k8s.io/inherited-from']
  # OBJ-0: an object of a type that does not propagate is neither.
  - name: isCopy
    expression: variables.origin.or(variables.oldOrigin).hasValue() && variables.mode in ['Propagate', 'AllowPropagate']
  - name: isSource
    expression: "!variables.isCopy && variables.mode in ['Propagate', 'AllowPropagate']"

  # The annotations that say where a source goes.
  - name: keys
    expression: >-
      ['propagate.hnc.x-k8s.io/select', 'propagate.hnc.x-k8s.io/treeSelect',
       'propagate.hnc.x-k8s.io/none', 'propagate.hnc.x-k8s.io/all']
  - name: annotations
    expression: variables.new.?annotations.orValue({})
  - name: used
    expression: variables.keys.filter(key, variables.annotations[?key].orValue('') != '')
  # The new value of each one that changes.
  - name: changed
    expression: |-
      variables.keys.transformMapEntry(i, key,
        variables.annotations[?key].orValue('') != variables.old.?annotations[?key].orValue(''),
        {key: variables.annotations[?key].orValue('')})
  - name: select
    expression: variables.changed[?'propagate.hnc.x-k8s.io/select'].orValue('')
  - name: trees
    expression: |-
      cel.bind(text, variables.changed[?'propagate.hnc.x-k8s.io/treeSelect'].orValue(''),
        text == '' ? [] : text.split(',').map(tree, tree.trim()))

  # The descendants that have a source of this kind and name. A small subtree is asked namespace by
  # namespace, so that namesakes elsewhere cost nothing; a large one in a single lookup.
  - name: descendants
    expression: |-
      lookups.namespaces.by('ancestor', request.namespace).transformMapEntry(i, ns,
        ns.metadata.name != request.namespace
        && !(ns.metadata.name in params.excludedNamespaces)
        && ns.metadata.name.matches('^' + params.includedNamespaceRegex + '$'),
        {ns.metadata.name: ns.metadata.labels})
  - name: clashes
    expression: |-
      cel.bind(name, variables.new.?name.orValue(''),
        size(variables.descendants) <= 50
          ? variables.descendants.map(ns, lookups.sources.by('name', ns + '/' + name)).flatten()
          : lookups.sources.by('name', name).filter(it, it.metadata.namespace in variables.descendants)
      ).filter(it, it.kind == object.kind && it.apiVersion == object.apiVersion)
       .map(it, {'source': object, 'mode': variables.mode,
                 'into': it.metadata.namespace, 'labels': variables.descendants[it.metadata.namespace]})
  # The clashes in which the source would propagate, judged by the labels of the namespace that
  # would lose its object (Q1, Q2). hnc-config, hnc-object and hnc-parent share this expression.
  - name: overwrites
    expression: |-
      variables.clashes.filter(clash,
        cel.bind(meta, clash.source.metadata,
        cel.bind(p, ['select', 'treeSelect', 'none', 'all'].transformMapEntry(i, key,
                      {key: meta.?annotations[?('propagate.hnc.x-k8s.io/' + key)].orValue('')}),
        cel.bind(trees, p.treeSelect == '' ? [] : p.treeSelect.split(',').map(tree, tree.trim()),
          // Every annotation parses, and none rules this namespace out.
          isLabelSelector(p.select)
          && !sets.intersects(labelSelector(p.select).operators(), ['!=', '<', '>'])
          && labelSelector(p.select).selects(clash.labels)
          && size(trees.filter(tree, !tree.startsWith('!'))) <= 1
          && trees.all(tree, tree.matches('^!?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
               && (tree.replace('!', '') + '.tree.hnc.x-k8s.io/depth' in clash.labels) != tree.startsWith('!'))
          && p.none.matches('^(|0|f|F|false|False|FALSE)$')
          && p.all.matches('^(|0|f|F|false|False|FALSE|1|t|T|true|True|TRUE)$')
          // The mode sends it, or it opts in.
          && (clash.mode == 'Propagate' || p.select.trim() != '' || size(trees) > 0 || p.all.matches('^[1tT]'))
          // It is not one of those that HNC never propagates.
          && !(clash.source.kind == 'Secret' && clash.source.?type.orValue('') == 'helm.sh/release.v1')
          && !(clash.source.kind == 'ConfigMap' && meta.name in ['kube-root-ca.crt', 'istio-ca-root-cert'])
          && !params.noPropagationLabels.exists(key, value, meta.?labels[?key] == optional.of(value))
          && !meta.?annotations[?'openshift.io/description'].hasValue()))))

  validations:
  # OBJ-1
  - forEach: variables.annotations
    expression: >-
      !index.matches(r'^[^./]*\.hnc\.x-k8s\.io(/|$)') || index in variables.keys || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[{index}]
    messageExpression: "'HNC has no such annotation; use one of ' + variables.keys.join(', ')"
  # OBJ-2
  - expression: >-
      isLabelSelector(variables.select)
      && !sets.intersects(labelSelector(variables.select).operators(), ['!=', '<', '>'])
      || !variables.isSource
    reason: BadRequest
    fieldPath: metadata.annotations[propagate.hnc.x-k8s.io/select]
    messageExpression: >-
      labelSelectorError(variables.select).orValue('HNC does not take the operators !=, < and >')
      + '; write a label selector with =, ==, in, notin, key or !key'
  # OBJ-3. An empty item is a bad one (Q7).
  - forEach: variables.trees
    expression: item.matches('^!?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$') || !variables.isSource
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
    expression: >-
      variables.changed[?item].orValue('').matches('^(|0|f|F|false|False|FALSE|1|t|T|true|True|TRUE)$')
      || !variables.isSource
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
    message: this would overwrite its namesakes in many descendants; rename it, or delete those
    messageExpression: >-
      'this would overwrite the %s of the same name in %s; rename it, delete those, or leave them out with %s'
        .format([object.kind, variables.overwrites.map(clash, clash.into).join(', '), variables.keys[1]])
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
