# The account of HNC's controller, which is exempt from every rule.
controllerNamespace: hnc-system
controllerServiceAccount: default

# These five must agree with the controller's flags.
# --excluded-namespace
excludedNamespaces: [kube-system, kube-public, kube-node-lease, hnc-system]
# --included-namespace-regex
includedNamespaceRegex: '.*'
# --managed-namespace-label
managedNamespaceLabels: []
# --managed-namespace-annotation
managedNamespaceAnnotations: []
# --nopropagation-label
noPropagationLabels: {cattle.io/creator: norman}

# The kinds that are guarded besides Roles and RoleBindings, such as {apiVersion: v1, kind: Secret}.
# HNCConfiguration still decides each one's mode.
propagatedKinds: []
