# What the pack's policies share. `meta` is an object's metadata, and `params` is the pack's parameters.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionLibrary
metadata:
  name: hnc-library
spec:
  functions:
  - name: isController
    parameters: [user, params]
    expression: >-
      user.username == 'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
  - name: annotation
    parameters: [meta, key]
    expression: meta.?annotations[?key].orValue('')

  # Which namespaces and keys HNC manages

  - name: isManaged
    parameters: [name, params]
    expression: "!(name in params.excludedNamespaces) && name.matches('^' + params.includedNamespaceRegex + '$')"
  # A name that is yet to be generated counts as managed.
  - name: willBeManaged
    parameters: [meta, params]
    expression: "!has(meta.name) || meta.name == '' || isManaged(meta.name, params)"
  # '' for a managed namespace, and for no namespace.
  - name: whyUnmanaged
    parameters: [name, params]
    expression: |-
      name in params.excludedNamespaces ? 'it is one of the excluded namespaces'
      : name == '' || isManaged(name, params) ? ''
      : 'its name does not match ' + params.includedNamespaceRegex
  - name: matchesAny
    parameters: [key, patterns]
    expression: patterns.exists(pattern, key.matches('^' + pattern + '$'))
  - name: isManagedKey
    parameters: [key, patterns]
    expression: "!format.qualifiedName().validate(key).hasValue() && matchesAny(key, patterns)"
  - name: unmanagedLabelMessage
    parameters: [key, params]
    expression: >-
      '%s is not a managed label; remove it, or use a valid key that matches managedNamespaceLabels: [%s]'
        .format([strings.quote(key), params.managedNamespaceLabels.join(', ')])
  - name: unmanagedAnnotationMessage
    parameters: [key, params]
    expression: >-
      '%s is not a managed annotation; remove it, or use a valid key that matches managedNamespaceAnnotations: [%s]'
        .format([strings.quote(key), params.managedNamespaceAnnotations.join(', ')])

  # A namespace's place in its tree

  - name: manager
    parameters: [meta]
    expression: annotation(meta, 'hnc.x-k8s.io/managed-by')
  # Another tool manages it.
  - name: isExternal
    parameters: [meta]
    expression: "!(manager(meta) in ['', 'hnc.x-k8s.io'])"
  - name: subnamespaceOf
    parameters: [meta]
    expression: annotation(meta, 'hnc.x-k8s.io/subnamespace-of')
  # HNC ignores that annotation on an external or terminating namespace.
  - name: isSubnamespace
    parameters: [meta]
    expression: subnamespaceOf(meta) != '' && !isExternal(meta) && !has(meta.deletionTimestamp)
  # The parent of a subnamespace, or ''.
  - name: anchoredIn
    parameters: [meta]
    expression: "isSubnamespace(meta) ? subnamespaceOf(meta) : ''"
  # A namespace has a tree label for itself and for each ancestor. Its value is the distance to that namespace.
  - name: treeLabel
    parameters: [name]
    expression: name + '.tree.hnc.x-k8s.io/depth'
  - name: isTreeLabel
    parameters: [key]
    expression: key.endsWith('.tree.hnc.x-k8s.io/depth')
  - name: selfAndAncestors
    parameters: [meta]
    expression: meta.?labels.orValue({}).filter(key, isTreeLabel(key)).map(key, key.split('.')[0])

  # Which kinds propagate. `entry` is one of an HNCConfiguration's spec.resources, and `kind` is written as in
  # propagatedKinds.

  # As for kubectl, the group may be cut short or left out, and the resource may be singular.
  - name: namesKind
    parameters: [entry, kind]
    expression: |-
      kind.apiVersion.startsWith(entry.?group.orValue(''))
      && cel.bind(one, kind.kind.lowerAscii(), entry.resource.lowerAscii() in
           [one, one + 's', one + 'es', one.substring(0, size(one) - 1) + 'ies', kind.?resource.orValue(one)])
  - name: entries
    parameters: [config]
    expression: config.?spec.?resources.orValue([])
  # An omitted mode is Propagate (Q6), and a kind with no entry is ignored.
  - name: firstMode
    parameters: [matching]
    expression: matching.map(entry, entry.?mode.orValue('Propagate')).first().orValue('Ignore')
  - name: modeOf
    parameters: [kind, config]
    expression: firstMode(entries(config).filter(entry, namesKind(entry, kind)))
  - name: propagates
    parameters: [mode]
    expression: mode in ['Propagate', 'AllowPropagate']

  # Where an object goes. A source is an object that HNC may propagate, and a copy is one that it has.

  # The namespace that a copy came from, as an optional.
  - name: origin
    parameters: [meta]
    expression: meta.?labels[?'hnc.x-k8s.io/inherited-from']
  - name: isCopy
    parameters: [meta]
    expression: origin(meta).hasValue()
  # The values of the annotations propagate.hnc.x-k8s.io/*. An empty one is the same as none.
  - name: isFalse
    parameters: [text]
    expression: text.matches('^(|0|f|F|false|False|FALSE)$')
  - name: isTrue
    parameters: [text]
    expression: text.matches('^(1|t|T|true|True|TRUE)$')
  - name: isBoolean
    parameters: [text]
    expression: isFalse(text) || isTrue(text)
  - name: isSelector
    parameters: [text]
    expression: isLabelSelector(text) && !sets.intersects(labelSelector(text).operators(), ['!=', '<', '>'])
  - name: splitTrees
    parameters: [text]
    expression: "text == '' ? [] : text.split(',').map(tree, tree.trim())"
  - name: isTree
    parameters: [tree]
    expression: tree.matches('^!?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
  # The items of a treeSelect are valid, and take in the namespace that has these labels.
  - name: treesSelect
    parameters: [trees, labels]
    expression: |-
      size(trees.filter(tree, !tree.startsWith('!'))) <= 1
      && trees.all(tree, isTree(tree) && (treeLabel(tree.replace('!', '')) in labels) != tree.startsWith('!'))
  # Every annotation parses, none rules out the namespace that has these labels, and either the mode sends the
  # source or the source opts in.
  - name: isSentTo
    parameters: [meta, mode, labels]
    expression: |-
      cel.bind(selector, annotation(meta, 'propagate.hnc.x-k8s.io/select'),
      cel.bind(trees, splitTrees(annotation(meta, 'propagate.hnc.x-k8s.io/treeSelect')),
      cel.bind(toAll, annotation(meta, 'propagate.hnc.x-k8s.io/all'),
        isSelector(selector) && labelSelector(selector).selects(labels)
        && treesSelect(trees, labels)
        && isFalse(annotation(meta, 'propagate.hnc.x-k8s.io/none'))
        && isBoolean(toAll)
        && (mode == 'Propagate' || selector.trim() != '' || size(trees) > 0 || isTrue(toAll)))))
  - name: isCore
    parameters: [source, kind]
    expression: source.apiVersion == 'v1' && source.kind == kind
  - name: isNeverPropagated
    parameters: [source, params]
    expression: |-
      size(source.metadata.?finalizers.orValue([])) > 0
      || isCore(source, 'Secret')
         && source.?type.orValue('') in ['helm.sh/release.v1', 'kubernetes.io/service-account-token']
      || isCore(source, 'ConfigMap') && source.metadata.name in ['kube-root-ca.crt', 'istio-ca-root-cert']
      || params.noPropagationLabels.exists(key, value, source.metadata.?labels[?key] == optional.of(value))
      || source.metadata.?annotations[?'openshift.io/description'].hasValue()

  # What would be overwritten

  # A source has a namesake in the namespace `into`, which has these labels.
  - name: clash
    parameters: [source, mode, into, labels]
    expression: "{'source': source, 'mode': mode, 'into': into, 'labels': labels}"
  # The clashes in which the source would propagate, judged by the labels of the namespace that would lose its
  # object (Q1, Q2).
  - name: overwrites
    parameters: [clashes, params]
    expression: >-
      clashes.filter(it, isSentTo(it.source.metadata, it.mode, it.labels) && !isNeverPropagated(it.source, params))
  # Kubernetes puts it back in every namespace, so it can be neither renamed nor deleted.
  - name: isPermanent
    parameters: [source]
    expression: isCore(source, 'ServiceAccount') && source.metadata.name == 'default'
  # A source may have only one of these annotations (OBJ-5), so advice to add `wanted` names those that must go.
  - name: inPlaceOfOthers
    parameters: [meta, wanted]
    expression: |-
      cel.bind(others, ['select', 'treeSelect', 'none', 'all'].filter(key, key != wanted)
                         .map(key, 'propagate.hnc.x-k8s.io/' + key).filter(key, annotation(meta, key) != ''),
        size(others) == 0 ? '' : ' in place of ' + others.join(' and '))
  - name: overwriteMessage
    parameters: [it]
    expression: |-
      'the %s %s in %s would be overwritten by the one in %s; '
        .format([it.source.kind, it.source.metadata.name, it.into, it.source.metadata.namespace])
      + (isPermanent(it.source) ? '' : 'rename or delete one of them, or ')
      + 'annotate the one in %s with propagate.hnc.x-k8s.io/none=true'.format([it.source.metadata.namespace])
      + inPlaceOfOthers(it.source.metadata, 'none')

  # Quotas

  # How much of a resource a list has, in thousandths, to which the API server rounds. They add up exactly.
  - name: millis
    parameters: [amounts, resource]
    expression: math.round(quantity(string(amounts[?resource].orValue(dyn(0)))).asApproximateFloat() * 1000.0)
  - name: isWhole
    parameters: [number]
    expression: number == math.round(number)
  - name: amount
    parameters: [number]
    expression: "isWhole(number) ? '%.0f'.format([number]) : string(number)"
  # The same as `format.qualifiedName()`, which a precheck cannot use.
  - name: isQualifiedName
    parameters: [name]
    expression: >-
      name.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$')
      && size(name.split('/')[0]) <= 253
  - name: isExtendedResource
    parameters: [name]
    expression: >-
      name.contains('/') && !name.contains('kubernetes.io/') && !name.startsWith('requests.')
      && size(name.split('/')[0]) <= 244
