# What the demo's cluster holds before Doorward starts.
{apiVersion: v1, kind: Namespace, metadata: {name: doorward}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: web, namespace: shop}
spec:
  targetType: ip
  serviceRef: {name: web, port: 80}
---
apiVersion: v1
kind: Namespace
metadata:
  name: kubeslice-shop
  labels: {kubeslice-controller-resource-name: Project-kubeslice-shop}
---
apiVersion: controller.kubeslice.io/v1alpha1
kind: Cluster
metadata: {name: east, namespace: kubeslice-shop}
spec: {nodeIPs: [192.0.2.1]}
status: {registrationStatus: Registered, clusterHealth: {clusterHealthStatus: Normal}}
