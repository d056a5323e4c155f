# HRQ-1: the controller copies spec.hard into ResourceQuotas, so it must pass the API server's checks of those.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-quota
spec:
  imports: [{name: hnc-library, as: hnc}]
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hierarchicalresourcequotas]
      operations: [CREATE, UPDATE]
  placement: Precheck
  matchConditions:
  # The controller writes the status with the rest of the object.
  - {name: spec-changes, expression: "request.operation == 'CREATE' || object.?spec != oldObject.?spec"}
  variables:
  - name: measured
    expression: >-
      ['cpu', 'memory', 'ephemeral-storage', 'limits.cpu', 'limits.memory', 'limits.ephemeral-storage',
       'requests.cpu', 'requests.memory', 'requests.ephemeral-storage', 'requests.storage']
  - name: counted
    expression: >-
      ['pods', 'configmaps', 'secrets', 'persistentvolumeclaims', 'replicationcontrollers', 'resourcequotas',
       'services', 'services.nodeports', 'services.loadbalancers']
  validations:
  - forEach: object.?spec.?hard.orValue({})
    checks:
    - expression: >-
        index in variables.measured || index in variables.counted
        || hnc.isQualifiedName(index) && index.matches(r'/|^(requests\.)?hugepages-')
      fieldPath: spec.hard[{index}]
      message: a quota has no such resource; use a standard name such as requests.cpu, or one such as count/jobs.batch
    - expression: isQuantity(string(item)) && !quantity(string(item)).isLessThan(quantity('0'))
      fieldPath: spec.hard[{index}]
      message: write a quantity that is not negative
    - expression: >-
        string(item).matches('^[0-9]+([kMGTPE]|[KMGTPE]i)?$')
        || !(index in variables.counted || hnc.isExtendedResource(index))
        || hnc.isWhole(hnc.millis(object.spec.hard, index) / 1000.0)
      fieldPath: spec.hard[{index}]
      message: this resource is counted, so write a whole number
---
# RQ-1. Before the API server stores an object that a ResourceQuota counts, it raises that quota's status.used.
# If that is refused, so is the object. HNC keeps such a quota in each namespace below a limit.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-quota-usage
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [resourcequotas/status], operations: [UPDATE]}
  includeLifelines: true  # The API server's own writes are lifelines.
  # As in HNC. In an outage, each namespace is still held to the limit by its own ResourceQuota.
  failurePolicy: Ignore
  matchConditions:
  - {name: the-quota-of-hnc, expression: "request.name == 'hrq.hnc.x-k8s.io'"}
  - {name: by-the-api-server, expression: "request.userInfo.username == 'system:apiserver'"}
  lookups:
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields: []
    indexes:
      ancestor: hnc.selfAndAncestors(object.metadata)
  - {name: limits, apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, fields: [spec.hard]}
  - {name: quotas, apiVersion: v1, kind: ResourceQuota, fields: [status.used], consistency: Serializable}
  variables:
  - name: used
    expression: object.?status.?used.orValue({})
  - name: rising
    expression: >-
      variables.used.filter(resource,
        hnc.millis(variables.used, resource) > hnc.millis(oldObject.?status.?used.orValue({}), resource))
  - name: limits
    expression: |-
      size(variables.rising) == 0 ? [] :
      ([request.namespace] + hnc.selfAndAncestors(lookups.namespaces.get(request.namespace).?metadata.orValue({})))
        .distinct().map(name, lookups.limits.list(name)).flatten()
        .filter(limit, variables.rising.exists(resource, limit.?spec.?hard[?resource].hasValue()))
  # For each limit on a resource that rises, what its subtree would use.
  - name: totals
    expression: |-
      variables.limits.map(limit,
        cel.bind(usages, [variables.used] + lookups.namespaces.by('ancestor', limit.metadata.namespace)
            .map(ns, ns.metadata.name != request.namespace,
              lookups.quotas.get(ns.metadata.name, request.name).?status.?used.orValue({})),
          variables.rising.map(resource, resource in limit.spec.hard,
            {'limit': limit, 'resource': resource, 'millis': usages.map(used, hnc.millis(used, resource)).sum()}))
      ).flatten()
  validations:
  - forEach: variables.totals
    expression: item.millis <= hnc.millis(item.limit.spec.hard, item.resource)
    reason: Forbidden
    messageExpression: >-
      'exceeded hierarchical quota %s in %s: it allows %s=%s, and its namespaces would use %s; free some, or have it raised'
        .format([item.limit.metadata.name, item.limit.metadata.namespace, item.resource,
                 string(item.limit.spec.hard[item.resource]), hnc.amount(item.millis / 1000.0)])
