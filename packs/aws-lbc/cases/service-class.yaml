name: SV-1 not a load balancer
request: {object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: NodePort}}}
expect: {allowed: true, object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: NodePort}}}
---
name: SV-1 no longer a load balancer
request:
  operation: UPDATE
  oldObject:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: ClusterIP}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: ClusterIP}}
---
name: SV-2 no class
request: {object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
---
name: SV-2 an empty class
request:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: ''}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
---
name: SV-2 another class
request:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
---
name: SV-2 the controller's own Service
request:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store, labels: {app.kubernetes.io/name: aws-load-balancer-controller}}
    spec: {type: LoadBalancer}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store, labels: {app.kubernetes.io/name: aws-load-balancer-controller}}
    spec: {type: LoadBalancer}
---
name: SV-3 the old class is kept
request:
  operation: UPDATE
  oldObject:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
---
name: SV-3 a different class is left for the API server to refuse
request:
  operation: UPDATE
  oldObject:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
---
name: SV-4 there was no class
request:
  operation: UPDATE
  oldObject: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
---
name: SV-4 it becomes a load balancer
request:
  operation: UPDATE
  oldObject: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: ClusterIP}}
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}
