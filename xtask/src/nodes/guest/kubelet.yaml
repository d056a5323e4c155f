apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
# There is no registry from which to pull an image again.
imageGCHighThresholdPercent: 100
authentication:
  x509: {clientCAFile: /node/client-ca.crt}
authorization: {mode: AlwaysAllow}
