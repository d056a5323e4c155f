# The class that a new LoadBalancer Service gets if it names none: the controller's --load-balancer-class.
loadBalancerClass: service.k8s.aws/nlb
