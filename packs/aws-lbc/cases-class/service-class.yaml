name: SV-2 the class is a parameter
request: {object: {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: store}, spec: {type: LoadBalancer}}}
expect:
  allowed: true
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {type: LoadBalancer, loadBalancerClass: example.com/other}
