controllerNamespace: hub
projectNamespacePrefix: team-
rbacResourcePrefix: user-
