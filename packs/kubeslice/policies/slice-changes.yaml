# What an update may not change. The fallbacks are the CRD's defaults, which a manifest may leave out.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-changes
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [sliceconfigs]
  variables:
  - name: old
    expression: oldObject.?spec.orValue({})
  - name: new
    expression: object.?spec.orValue({})
  - name: oldMode
    expression: kubeslice.mode(oldObject)
  - name: sameMode
    expression: kubeslice.mode(object) == variables.oldMode
  - name: bothHaveProviders
    expression: has(variables.old.sliceGatewayProvider) && has(variables.new.sliceGatewayProvider)
  # Each immutable field, with its value before and after.
  - name: immutables
    expression: >-
      cel.bind(specs, [variables.old, variables.new], [
        {'field': 'SliceSubnet', 'values': specs.map(spec, spec.?sliceSubnet.orValue(''))},
        {'field': 'SliceType', 'values': specs.map(spec, spec.?sliceType.orValue('Application'))},
        {'field': 'SliceGatewayProvider.SliceGatewayType', 'applies': variables.bothHaveProviders,
         'values': specs.map(spec, spec.?sliceGatewayProvider.sliceGatewayType.orValue('OpenVPN'))},
        {'field': 'SliceGatewayProvider.SliceCaType', 'applies': variables.bothHaveProviders,
         'values': specs.map(spec, spec.?sliceGatewayProvider.sliceCaType.orValue('Local'))},
        {'field': 'SliceIpamType', 'values': specs.map(spec, spec.?sliceIpamType.orValue('Local'))},
        {'field': 'VPNConfig.Cipher', 'applies': has(variables.old.vpnConfig) && variables.oldMode != 'no-network',
         'values': specs.map(spec, spec.?vpnConfig.cipher.orValue('AES-256-CBC'))}
      ])
  - name: oldMembers
    expression: kubeslice.members(oldObject)
  # An entry that names no cluster is left to SC-25.
  - name: oldGateways
    expression: kubeslice.gateways(oldObject).filter(entry, has(entry.cluster))
  - name: newGateways
    expression: kubeslice.gateways(object).filter(entry, has(entry.cluster))
  # Each cluster that a new entry speaks of. `*` speaks of the members that no later entry names.
  - name: targets
    expression: >-
      cel.bind(named, variables.newGateways.map(entry, entry.cluster),
        variables.newGateways.transformList(i, entry,
          (entry.cluster != '*' ? [entry.cluster] :
            kubeslice.members(object).filter(member, named.lastIndexOf(member) < i))
          .map(cluster, {'cluster': cluster, 'new': entry})).flatten())
  # With the last old entry that covered it. A member that had none ran on the defaults.
  - name: gatewayChanges
    expression: >-
      variables.targets.map(target, cel.bind(wasMember, target.cluster in variables.oldMembers, {
        'cluster': target.cluster,
        'new': target.new,
        ?'old': variables.oldGateways.filter(old, old.cluster == target.cluster || old.cluster == '*' && wasMember)
          .last().or(wasMember ? optional.of({}) : optional.none())
      })).filter(change, has(change.old))
  validations:
  # SC-30
  - expression: variables.sameMode || variables.oldMode == 'no-network'
    fieldPath: Spec.OverlayNetworkDeploymentMode
    messageExpression: >-
      'only a no-network slice can change its mode; keep %s, or create a new slice'.format([variables.oldMode])

  # SC-31
  - forEach: "variables.sameMode ? variables.immutables.filter(it, it.?applies.orValue(true)) : []"
    expression: item.values[0] == item.values[1]
    fieldPath: Spec.{item.field}
    message: cannot be changed; keep the old value, or create a new slice
    messageExpression: >-
      'cannot be changed; keep "%s", or create a new slice'.format([item.values[0]])

  # SC-32
  - forEach: "variables.sameMode ? variables.gatewayChanges : []"
    checks:
    - expression: item.old.?type.orValue('NodePort') in ['NodePort', item.new.?type.orValue('NodePort')]
      fieldPath: Spec.SliceGatewayProvider.SliceGatewayServiceType
      messageExpression: >-
        'only a NodePort gateway can change its type; keep %s for the cluster "%s"'.format([item.old.type, item.cluster])
    - expression: item.old.?protocol.orValue('UDP') == item.new.?protocol.orValue('UDP')
      fieldPath: Spec.SliceGatewayProvider.SliceGatewayServiceType
      messageExpression: >-
        'a gateway cannot change its protocol; keep %s for the cluster "%s"'
          .format([item.old.?protocol.orValue('UDP'), item.cluster])
