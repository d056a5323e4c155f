# The defaults are the settings in KubeSlice's own manifests. Each must match your controller's.

# Where Projects are created: the controller's KUBESLICE_CONTROLLER_MANAGER_NAMESPACE.
controllerNamespace: kubeslice-controller

# What a project's namespace begins with: --project-namespace-prefix. A final dash is implied.
projectNamespacePrefix: kubeslice

# What users' ServiceAccounts and RoleBindings begin with: --rbac-resource-prefix. A final dash is implied.
rbacResourcePrefix: kubeslice-rbac
