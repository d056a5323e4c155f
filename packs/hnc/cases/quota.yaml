name: HRQ-1 valid limits
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3, secrets: 2000m, cpu: 1.5Ki, count/jobs.batch: 1k, requests.example.com/gpu: '0.5', hugepages-2Mi: 1Gi}}}
expect: {allowed: true}
---
name: HRQ-1 a resource that no quota has
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {widgets: '1'}}}
expect: {allowed: false, code: 422, field: 'spec.hard[widgets]'}
---
name: HRQ-1 a negative limit
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {cpu: -1m}}}
expect: {allowed: false, code: 422, field: 'spec.hard[cpu]'}
---
name: HRQ-1 half of something that is counted
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {count/jobs.batch: 500m}}}
expect: {allowed: false, code: 422, field: 'spec.hard[count/jobs.batch]'}
---
name: RQ-1 the subtree reaches its limit
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '0'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
expect: {allowed: true}
---
name: RQ-1 the subtree would pass its limit
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: false, code: 403, message: 'it allows pods=3, and its namespaces would use 4'}
---
name: RQ-1 a limit in the namespace itself counts only its own subtree
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: b}, spec: {hard: {pods: 1}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
expect: {allowed: true}
---
name: RQ-1 thousandths add up exactly
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {cpu: 300m}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {cpu: 200m}}}
expect: {allowed: true}
---
name: RQ-1 one byte too many
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {memory: 2Gi}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {memory: '1073741825'}}}
expect: {allowed: false, code: 403, message: 'would use 2,147,483,649'}
---
name: RQ-1 a resource that is over its limit and does not rise
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '5'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '5', cpu: '1'}}}
expect: {allowed: true}
---
name: RQ-1 the quota controller may report any usage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:kube-controller-manager'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: true}
---
name: RQ-1 another ResourceQuota
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: own, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: own, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: true}
---
name: RQ-1 fails open without the Namespaces
unavailable: [Namespace]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: true}
---
name: RQ-1 fails open without the HierarchicalResourceQuotas
unavailable: [HierarchicalResourceQuota]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: true}
---
name: RQ-1 fails open without the ResourceQuotas
unavailable: [ResourceQuota]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: c}, status: {used: {pods: '2', cpu: 100m, memory: 1Gi}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: z}, status: {used: {pods: '9'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchicalResourceQuota, metadata: {name: limit, namespace: a}, spec: {hard: {pods: 3}}}
request:
  operation: UPDATE
  subResource: status
  user: {username: 'system:apiserver'}
  oldObject: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '1'}}}
  object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: hrq.hnc.x-k8s.io, namespace: b}, status: {used: {pods: '2'}}}
expect: {allowed: true}
