name: PG-2 to PG-6 a pod behind a target group gets its gate
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}]}
---
name: PG-1 an update is left alone
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  operation: UPDATE
  oldObject: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-1 the namespace has not opted in
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-1 the controller's own pod
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app.kubernetes.io/name: aws-load-balancer-controller}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app.kubernetes.io/name: aws-load-balancer-controller}}
    spec: {}
expect:
  allowed: true
  warnings: 0
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app.kubernetes.io/name: aws-load-balancer-controller}}
    spec: {}
---
name: PG-2 a binding in another namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: other}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-2 in an outage the pod is retried, not left without its gate
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
unavailable: [TargetGroupBinding]
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect: {allowed: false, code: 503}
---
name: PG-3 instance targets, and no type
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: instance, serviceRef: {name: cart}}
- {apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, metadata: {name: untyped, namespace: store}, spec: {serviceRef: {name: cart}}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-3 a binding that is being deleted counts
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store, deletionTimestamp: '2026-01-01T00:00:00Z'}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}]}
---
name: PG-4 the Service is missing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: other}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-4 in an outage
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
unavailable: [Service]
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect: {allowed: false, code: 503}
---
name: PG-4 without a binding, Services are not needed
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}]
unavailable: [Service]
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-5 no selector, or an empty one
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {}}
- {apiVersion: v1, kind: Service, metadata: {name: empty, namespace: store}, spec: {selector: {}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: empty, namespace: store}
  spec: {targetType: ip, serviceRef: {name: empty}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-5 another value
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: till}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-5 an empty value needs the key
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart, tier: ''}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-5 a pod without labels
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store}, spec: {}}}
expect: {allowed: true, warnings: 0, object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store}, spec: {}}}
---
name: PG-5 an empty value matches an empty label
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {tier: ''}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart, tier: ''}}, spec: {}}}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart, tier: ''}}
    spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}]}
---
name: PG-6 a name of 63 characters fits
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates:
      - {conditionType: target-health.elbv2.k8s.aws/nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn}
---
name: PG-6 in an outage a longer name is not passed over
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
unavailable: [Service]
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect: {allowed: false, code: 503}
---
name: PG-6 a longer name gives a warning, where upstream breaks the pod
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 1
  message: too long
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}]}
---
name: PG-6 a long name that is not for this pod
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: till}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect:
  allowed: true
  warnings: 0
  object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}
---
name: PG-7 legacy gates go, and others keep their order
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates:
      - {conditionType: target-health.alb.ingress.k8s.aws/x}
      - {conditionType: example.com/b}
      - {conditionType: target-health.alb.ingress.k8s.awsx}
      - {conditionType: example.com/a}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates:
      - {conditionType: example.com/b}
      - {conditionType: example.com/a}
      - {conditionType: target-health.elbv2.k8s.aws/cart}
---
name: PG-7 legacy gates stay if nothing matches
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}]
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.alb.ingress.k8s.aws/x}]}
expect:
  allowed: true
  warnings: 0
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.alb.ingress.k8s.aws/x}]}
---
name: PG-8 the gate is there already
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}, {conditionType: target-health.elbv2.k8s.aws/stale}]
expect:
  allowed: true
  warnings: 0
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates: [{conditionType: target-health.elbv2.k8s.aws/cart}, {conditionType: target-health.elbv2.k8s.aws/stale}]
---
name: PG-8 gates are appended in the order of their names
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: z, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: m, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: a, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/m}]}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      readinessGates:
      - {conditionType: target-health.elbv2.k8s.aws/m}
      - {conditionType: target-health.elbv2.k8s.aws/a}
      - {conditionType: target-health.elbv2.k8s.aws/z}
---
name: PG-9 gRPC probes, sidecars and unknown fields, which upstream drops
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      initContainers: [{name: proxy, restartPolicy: Always}]
      containers: [{name: app, livenessProbe: {grpc: {port: 9000}}}]
      future: {a: [null]}
      readinessGates: [{conditionType: target-health.alb.ingress.k8s.aws}, {conditionType: example.com/a, future: 1}]
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: store, labels: {app: cart}}
    spec:
      initContainers: [{name: proxy, restartPolicy: Always}]
      containers: [{name: app, livenessProbe: {grpc: {port: 9000}}}]
      future: {a: [null]}
      readinessGates: [{conditionType: example.com/a, future: 1}, {conditionType: target-health.elbv2.k8s.aws/cart}]
---
name: PG-1 in an outage the namespace is not taken to have opted out
unavailable: [Namespace]
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}}
- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {selector: {app: cart}}}
- apiVersion: elbv2.k8s.aws/v1beta1
  kind: TargetGroupBinding
  metadata: {name: cart, namespace: store}
  spec: {targetType: ip, serviceRef: {name: cart}}
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: store, labels: {app: cart}}, spec: {}}}
expect: {allowed: false, code: 503, message: Namespace}
