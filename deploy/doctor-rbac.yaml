# The rights that `doorward doctor` uses. It runs with fewer, and says what it could not check.
#
#   kubectl apply -f doctor-rbac.yaml
#   kubectl create clusterrolebinding doorward-doctor --clusterrole=doorward-doctor --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: doorward-doctor
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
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
- nonResourceURLs: [/metrics]
  verbs: [get]
---
# Bind this one as well for --probe, and only to an administrator. RBAC cannot limit a create to
# dry runs, so whoever holds it can run pods in any namespace and connect to any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: doorward-doctor-probe
rules:
# Calls to one webhook alone, and a look at its certificate.
- apiGroups: [""]
  resources: [pods/proxy, pods/portforward]
  verbs: [get, create]
# Dry runs. Add `create` on any other kind that your webhooks guard.
- apiGroups: [""]
  resources: [pods, services, configmaps, namespaces]
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [create]
# No dry run goes to an aggregated API, which might not honour it.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get]
# Clues to why packets are dropped.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list]
