apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              trail: {type: string}
              mode: {type: string, default: auto}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [id]
                items:
                  type: object
                  required: [id]
                  properties:
                    id: {type: string}
                    size: {type: integer, default: 7}
                    finish: {type: object, default: {}, properties: {colour: {type: string, default: grey}}}
  - {name: v2, served: true, storage: false, schema: *schema}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: gold}, annotations: {owner: sales}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: iron}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: shop, labels: {set: a, one: "1"}}, data: {max: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: more, namespace: shop, labels: {set: a}}, data: {max: "2"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: depot}, data: {max: "3"}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: model, namespace: shop}, spec: {trail: model}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: writer}
rules:
- apiGroups: ["", apps, example.com, rbac.authorization.k8s.io]
  resources: [configmaps, pods, pods/exec, pods/eviction, pods/status, deployments, "*/scale", widgets, namespaces, clusterroles]
  verbs: [create, update, delete]
- {nonResourceURLs: [/debug/*], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: writers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: writer}
subjects: [{kind: Group, name: writers}, {kind: ServiceAccount, namespace: shop, name: robot}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: one-secret, namespace: shop}
rules: [{apiGroups: [""], resources: [secrets], resourceNames: [key], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: one-secret, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one-secret}
subjects: [{kind: User, name: alice}, {kind: ServiceAccount, name: reader}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewers, namespace: depot}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-view"}
subjects: [{kind: Group, name: "system:serviceaccounts:shop"}]
