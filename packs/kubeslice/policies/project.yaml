apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-project
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [projects]
  variables:
  - name: name
    expression: object.metadata.?name.orValue('')
  validations:
  # PR-1
  - expression: request.?namespace.orValue('') == params.controllerNamespace
    fieldPath: "{'namespace'}"
    messageExpression: >-
      'create Projects in the namespace of the controller, "%s"'.format([params.controllerNamespace])
  # PR-2
  - expression: "!variables.name.contains('.')"
    fieldPath: "{'name'}"
    message: choose a name without dots, as it becomes part of a namespace's name
  # PR-3
  - expression: size(variables.name) <= 30
    fieldPath: "{'name'}"
    message: choose a name of at most 30 characters
---
# Each user gets a ServiceAccount and a RoleBinding. Projects seldom change, so the lookups are Strong:
# that spares a cache of every such object in the cluster.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-project-users
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [projects]
  matchConditions:
  # Only an update needs the lookups, so a valid new Project does not wait for Doorward.
  - name: update-or-bad-name
    expression: >-
      request.operation == 'UPDATE'
      || !(object.?spec.serviceAccount.readOnly.orValue([]) + object.?spec.serviceAccount.readWrite.orValue([]))
            .all(name, kubeslice.isUserName(name))
  lookups:
  - {name: accounts, apiVersion: v1, kind: ServiceAccount, consistency: Strong, fields: []}
  - {name: bindings, apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, consistency: Strong, fields: []}
  variables:
  - name: home
    expression: kubeslice.projectNamespace(object.metadata.name, params)
  - name: prefix
    expression: kubeslice.withDash(params.rbacResourcePrefix)
  - name: users
    expression: >-
      object.?spec.serviceAccount.readOnly.orValue([])
        .map(name, {'name': name, 'list': 'readOnly', 'account': variables.prefix + 'ro-' + name}) +
      object.?spec.serviceAccount.readWrite.orValue([])
        .map(name, {'name': name, 'list': 'readWrite', 'account': variables.prefix + 'rw-' + name})
  - name: usersOnUpdate
    expression: "request.operation == 'UPDATE' ? variables.users : []"
  validations:
  # PR-5
  - forEach: variables.usersOnUpdate
    expression: kubeslice.isAbsentOrOwned(lookups.accounts.get(variables.home, item.account), object.metadata.name)
    fieldPath: spec.serviceAccount.{item.list}
    messageExpression: >-
      'the ServiceAccount %s/%s does not belong to this project; delete it, or rename the user "%s"'
        .format([variables.home, item.account, item.name])
  # PR-6
  - forEach: variables.usersOnUpdate
    expression: kubeslice.isAbsentOrOwned(lookups.bindings.get(variables.home, item.account), object.metadata.name)
    fieldPath: "{'spec.roleBinding'}.{item.list}"
    messageExpression: >-
      'the RoleBinding %s/%s does not belong to this project; delete it, or rename the user "%s"'
        .format([variables.home, item.account, item.name])
  # PR-4
  - forEach: variables.users
    expression: kubeslice.isUserName(item.name)
    fieldPath: spec.serviceAccount.{item.list}
    message: name each user with 2 to 64 letters, digits, dashes or dots, and a letter or digit at both ends
    messageExpression: >-
      'rename the user "%s": use 2 to 64 letters, digits, dashes or dots, and a letter or digit at both ends'
        .format([item.name])
---
# PR-7
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-project-deletion
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [DELETE]
      resources: [projects]
  lookups:
  - {name: slices, apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, consistency: Serializable, fields: []}
  variables:
  - name: home
    expression: kubeslice.projectNamespace(oldObject.metadata.name, params)
  validations:
  - forEach: lookups.slices.list(variables.home)
    expression: item.metadata.name == oldObject.metadata.name + '-default-slice'
    fieldPath: Project
    messageExpression: >-
      'the project still has a slice; delete the SliceConfig %s/%s first'.format([variables.home, item.metadata.name])
---
# The other side of PR-7
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-project
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [sliceconfigs]
  background: false
  lookups:
  - name: projects
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: Project
    consistency: Serializable
    fields: [metadata.deletionTimestamp]
  variables:
  - name: project
    expression: kubeslice.projectOf(request.namespace, params)
  validations:
  - expression: "!kubeslice.isTerminating(lookups.projects.get(params.controllerNamespace, variables.project))"
    fieldPath: metadata.namespace
    messageExpression: >-
      'the project "%s" is being deleted; create the slice in another'.format([variables.project])
