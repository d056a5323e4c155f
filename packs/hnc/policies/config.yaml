apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount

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
      depth: >-
        object.metadata.labels.transformList(key, depth, key.endsWith('.tree.hnc.x-k8s.io/depth'), depth)
  - name: objects
    kindsFrom: params.propagatedKinds
    fields:
    - type
    - metadata.annotations[propagate.hnc.x-k8s.io/select]
    - metadata.annotations[propagate.hnc.x-k8s.io/treeSelect]
    - metadata.annotations[propagate.hnc.x-k8s.io/none]
    - metadata.annotations[propagate.hnc.x-k8s.io/all]
    - metadata.annotations[openshift.io/description]

  variables:
  # What each entry names, if anything. As for kubectl, its group may be cut short or left out.
  - name: resolved
    expression: |-
      object.?spec.?resources.orValue([]).map(entry, lookups.served.by('name', entry.resource.lowerAscii())
        .filter(served, served.group.startsWith(entry.?group.orValue('')))
        .sortBy(served, size(served.group)).first())
  - name: names
    expression: variables.resolved.map(served, served.?metadata.?name.orValue(''))

  # The kinds that start to propagate, or to propagate more. An omitted mode is Propagate (Q6).
  - name: starting
    expression: |-
      params.propagatedKinds.map(kind, {'type': [kind.apiVersion, kind.kind], 'modes':
        [oldObject == null ? {} : oldObject, object].map(config, config.?spec.?resources.orValue([]).filter(entry,
          kind.apiVersion.startsWith(entry.?group.orValue(''))
          && cel.bind(one, kind.kind.lowerAscii(), entry.resource.lowerAscii() in
               [one, one + 's', one + 'es', one.substring(0, size(one) - 1) + 'ies', kind.?resource.orValue(one)])
        ).map(entry, entry.?mode.orValue('Propagate')).first().orValue('Ignore'))})
      .filter(it, it.modes[1] in ['Propagate', 'AllowPropagate'] && !(it.modes[0] in ['Propagate', it.modes[1]]))
  # Only a namespace with a parent has a depth of 1. One that is no longer managed keeps its labels.
  - name: children
    expression: |-
      lookups.namespaces.by('depth', '1').filter(ns, !(ns.metadata.name in params.excludedNamespaces)
        && ns.metadata.name.matches('^' + params.includedNamespaceRegex + '$'))
  # The sources of those kinds that have a namesake in a descendant.
  - name: clashes
    expression: |-
      variables.starting.map(kind, variables.children.map(ns,
        cel.bind(own, lookups.objects.list(ns.metadata.name)
                        .filter(it, it.kind == kind.type[1] && it.apiVersion == kind.type[0]
                          && !it.metadata.?labels[?'hnc.x-k8s.io/inherited-from'].hasValue())
                        .transformMapEntry(i, it, {it.metadata.name: true}),
          size(own) == 0 ? [] : ns.metadata.labels
            .transformList(key, depth, key.endsWith('.tree.hnc.x-k8s.io/depth') && depth != '0',
              lookups.objects.list(key.split('.')[0])).flatten()
            .filter(it, it.metadata.name in own && it.kind == kind.type[1] && it.apiVersion == kind.type[0]
              && !it.metadata.?labels[?'hnc.x-k8s.io/inherited-from'].hasValue())
            .map(it, {'source': it, 'mode': kind.modes[1], 'into': ns.metadata.name, 'labels': ns.metadata.labels}))
      ).flatten()).flatten()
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
      'the %s %s in %s would be overwritten by the one in %s; rename or delete one of them first'
        .format([item.source.kind, item.source.metadata.name, item.into, item.source.metadata.namespace])
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config-deletion
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [DELETE]
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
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
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hncconfigurations]
      operations: [CREATE, UPDATE]
  validationActions: [Warn]
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
  variables:
  - name: watched
    expression: >-
      params.propagatedKinds
      + ['Role', 'RoleBinding'].map(kind, {'apiVersion': 'rbac.authorization.k8s.io/v1', 'kind': kind})
  - name: unwatched
    expression: |-
      object.?spec.?resources.orValue([]).filter(entry, !variables.watched.exists(kind,
        kind.apiVersion.startsWith(entry.?group.orValue(''))
        && cel.bind(one, kind.kind.lowerAscii(), entry.resource.lowerAscii() in
             [one, one + 's', one + 'es', one.substring(0, size(one) - 1) + 'ies', kind.?resource.orValue(one)])))
  validations:
  - expression: size(variables.unwatched) == 0
    messageExpression: >-
      'Doorward does not watch %s, so it neither protects their copies nor sees what they would overwrite; '
        .format([variables.unwatched.map(entry, entry.resource).join(', ')])
      + 'add their kinds to propagatedKinds in the hnc pack'
