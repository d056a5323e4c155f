# The permissions that `doorward doctor` uses. With fewer, it reports what it could not check.
#
#   kubectl apply -f doctor-rbac.yaml
#   kubectl create clusterrolebinding doorward-doctor --clusterrole=doorward-doctor --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: doorward-doctor
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs: [list]
# Add `list` on each kind that your admission policies take as a parameter.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list]
- apiGroups: [""]
  resources: [services, endpoints]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list]
# To see whether Doorward and the kubelets are running.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [doorward.dev]
  resources: [admissionpolicies]
  verbs: [list]
- nonResourceURLs: [/metrics]
  verbs: [get]
---
# Bind this role as well for --probe, and only to an administrator. RBAC cannot limit a create to
# dry runs, so whoever holds it can run pods in any namespace and connect to any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: doorward-doctor-probe
rules:
# To call one webhook directly, and to fetch its certificate.
- apiGroups: [""]
  resources: [pods/proxy, pods/portforward]
  verbs: [get, create]
# To send dry runs. Add `create` on any other kind that your webhooks match. For a webhook that
# matches only updates, add `list` and `patch`, and for a conversion webhook `list`. To --explain
# an object that exists, add `get` and `update`.
- apiGroups: [""]
  resources:
  - pods
  - pods/eviction
  - services
  - configmaps
  - namespaces
  - persistentvolumeclaims
  - serviceaccounts
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [create]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [create]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [create]
# To detect aggregated APIs. They get no dry run, because they might not honour it.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get]
# To work out why packets are dropped.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list]
