loadBalancerClass: example.com/other
