# `base` is a valid object. A draw from `vary` is merged into it, and for the update one from `change` too.
# The templates are those of `doorward_testbed::template`.
parts:
- &words {a: {$one: [one, two]}, b: {$one: ["", three]}}
- &quantity {$one: ["0.5", 1, 1000m, 1024Mi, 1.5Gi, "1e3", 0.25]}
- &probe
  $one:
  - {"!httpGet": {"!port": 80, path: /healthz}, periodSeconds: {$one: [0, 5]}}
  - {"!tcpSocket": {"!port": http}, timeoutSeconds: 2}
  - {"!grpc": {"!port": 9000}}
- &resources
  $one:
  - {limits: {cpu: *quantity, memory: *quantity}}
  - {"!limits": {"!cpu": *quantity, "!memory": *quantity}}
  - {requests: {cpu: *quantity, memory: *quantity}, limits: {ephemeral-storage: 1000M}}
  - {"!requests": {"!cpu": "0", memory: 1Gi}, "!limits": {cpu: 2000m, memory: 1024Mi}}
- &container
  "!image": {$one: [web, "web:latest", "web:1.2", "host:5000/web"]}
  imagePullPolicy: {$one: ["", Never]}
  resources: *resources
  stdin: false
  env: {$one: [[], [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]]}
  securityContext: {privileged: false, runAsUser: 0, appArmorProfile: {"!type": RuntimeDefault}}
- &term
  "!topologyKey": zone
  "!labelSelector": {matchLabels: {"!tier": web}}
  matchLabelKeys: [a]
  mismatchLabelKeys: [b]
- &pod
  containers:
    $some:
    - {"!name": app, ports: [{containerPort: 80}], readinessProbe: *probe}
    - {"!name": log, livenessProbe: *probe, lifecycle: {preStop: {"!httpGet": {"!port": 80}}}}
    $each: *container
  initContainers: {$some: [{"!name": init}, {"!name": proxy, "!restartPolicy": Always}], $each: *container}
  volumes:
    $some:
    - {"!name": empty, emptyDir: {sizeLimit: *quantity}}
    - {"!name": secret, "!secret": {"!secretName": a}}
    - {"!name": host, "!hostPath": {"!path": /tmp}}
    - {"!name": token, "!projected": {"!sources": [{serviceAccountToken: {path: token}}]}}
    - {"!name": claim, "!ephemeral": {"!volumeClaimTemplate": {"!spec": {"!accessModes": [ReadWriteOnce], "!resources": {"!requests": {"!storage": 1024Mi}}}}}}
  hostNetwork: {$one: [true, false]}
  serviceAccount: old
  serviceAccountName: new
  nodeSelector: {}
  securityContext: {appArmorProfile: {"!type": RuntimeDefault}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {$some: [*term]}
      preferredDuringSchedulingIgnoredDuringExecution: {$some: [{"!weight": 1, "!podAffinityTerm": *term}]}
  topologySpreadConstraints:
    $some:
    - {"!maxSkew": 1, "!topologyKey": zone, "!whenUnsatisfiable": DoNotSchedule, "!labelSelector": {}, matchLabelKeys: [a]}
- &plainPod {containers: [{name: app, image: web}]}
- &template {metadata: {labels: {app: web}}, spec: *plainPod}
- &workload {spec: {selector: {matchLabels: {app: web}}, template: *template}}
- &variedTemplate {metadata: {labels: *words}, "!spec": *pod}
- &rollout {spec: {minReadySeconds: 3, template: {spec: {terminationGracePeriodSeconds: {$one: [30, 5]}}}}}
- &job {template: {spec: {restartPolicy: Never, <<: *plainPod}}}
- &variedJob
  # Go tells empty labels from none here.
  "!template": {metadata: {labels: {"!a": one}}, "!spec": *pod}
  parallelism: 2
  completions: 4
  podFailurePolicy: {"!rules": [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  suspend: false
- &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
- &rules [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]
- &subjects {$some: [{"!kind": User, "!name": a}, {"!kind": Group, "!name": b}, {"!kind": ServiceAccount, "!name": c, "!namespace": d}]}

metadata: {labels: *words, annotations: *words, finalizers: {$one: [[], [example.com/keep]]}}

definitions:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: gears.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Gear, plural: gears}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: &gear
          type: object
          properties:
            status: {type: object, default: {}, properties: {phase: {type: string, default: New}}}
            spec:
              type: object
              default: {}
              properties:
                size: {type: integer, default: 3}
                note: {type: string, nullable: true, default: none}
                plain: {type: string}
                port: {x-kubernetes-int-or-string: true}
                teeth: {type: array, items: {type: object, properties: {sharp: {type: boolean, default: false}}}}
                byName: {type: object, additionalProperties: {type: object, properties: {weight: {type: number, default: 1.5}}}}
                free:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {known: {type: object, properties: {a: {type: string, default: b}}}}
                embedded: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: levers.example.com}
  spec:
    group: example.com
    scope: Cluster
    names: {kind: Lever, plural: levers}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: *gear}}]

subjects:
- base: {apiVersion: v1, kind: Pod, spec: *plainPod}
  vary:
    "!spec": {<<: *pod, schedulingGates: [{name: wait}], overhead: {}}
    metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: runtime/default}}
    status: {phase: Running}
  change: {spec: {activeDeadlineSeconds: 60}}
- base: {apiVersion: v1, kind: PodTemplate, template: *template}
  vary: {template: *variedTemplate}
  change: {template: {metadata: {labels: *words}}}
- base: {apiVersion: v1, kind: ReplicationController, spec: {template: *template}}
  vary: {"!spec": {replicas: 0, template: {spec: *pod}}}
  change: *rollout
- base: {apiVersion: v1, kind: Service, spec: {ports: [{name: web, port: 80}]}}
  vary:
    "!spec":
      $one:
      - {selector: {"!app": web}, sessionAffinity: ClientIP, ports: [{port: 53, protocol: UDP, targetPort: dns}]}
      - {"!clusterIP": None, selector: {"!app": web}}
      - {"!type": NodePort, externalTrafficPolicy: Local}
      - {"!type": LoadBalancer, allocateLoadBalancerNodePorts: false, externalTrafficPolicy: Local}
      - {"!type": ExternalName, "!externalName": example.com}
      - {"!externalIPs": [192.0.2.1], ipFamilyPolicy: PreferDualStack}
  change: {spec: {publishNotReadyAddresses: true}}
- base: {apiVersion: v1, kind: Endpoints}
  vary: {subsets: [{addresses: [{ip: 192.0.2.2}, {ip: 192.0.2.1}], ports: [{port: 80}]}]}
- base: {apiVersion: v1, kind: ConfigMap}
  vary: {data: *words, binaryData: {c: d29yZA==}, immutable: false}
  change: {data: *words}
- base: {apiVersion: v1, kind: Secret}
  vary: {data: {a: d29yZA==, c: ""}, stringData: *words, type: {$one: ["", example.com/own]}}
  change: {stringData: *words}
- base: {apiVersion: v1, kind: Namespace}
  vary: {spec: {finalizers: [example.com/own]}, status: {phase: Terminating}}
- base: {apiVersion: v1, kind: ServiceAccount}
  vary: {secrets: [{name: a, namespace: b}], automountServiceAccountToken: false}
  change: {imagePullSecrets: [{name: c}]}
- base: {apiVersion: v1, kind: PersistentVolumeClaim, spec: *claim}
  vary:
    spec:
      $one:
      - {storageClassName: "", dataSource: {"!kind": PersistentVolumeClaim, "!name": a}}
      - {dataSourceRef: {"!apiGroup": example.com, "!kind": Gear, "!name": a}}
      - {dataSource: {"!apiGroup": example.com, "!kind": Gear, "!name": a}}
      - {dataSource: {"!apiGroup": snapshot.storage.k8s.io, "!kind": VolumeSnapshot, "!name": a}}
- base: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1024Mi}, hostPath: {path: /tmp}}}
  vary: {spec: {storageClassName: fast, volumeMode: Block}}
  change: {spec: {persistentVolumeReclaimPolicy: Delete}}
- base: {apiVersion: v1, kind: LimitRange}
  vary: {spec: {limits: {$some: [{"!type": Container, max: {cpu: 2000m}, min: {cpu: "0.1"}, default: {memory: 1024Mi}}]}}}
- base: {apiVersion: v1, kind: ResourceQuota}
  vary: {spec: {hard: {cpu: *quantity, pods: 10}}, status: {used: {pods: 1}}}
  change: {spec: {hard: {secrets: 1000}}}
- base: {apiVersion: v1, kind: Node}
  vary: {spec: {podCIDR: 10.0.0.0/24, unschedulable: false}, status: {capacity: {"!cpu": *quantity}}}
  change: {spec: {taints: [{key: a, effect: NoSchedule}]}}
- base: {apiVersion: apps/v1, kind: Deployment, <<: *workload}
  vary: {"!spec": {replicas: 0, strategy: {type: Recreate}, template: *variedTemplate}, status: {replicas: 1}}
  change: *rollout
- base: {apiVersion: apps/v1, kind: ReplicaSet, <<: *workload}
  vary: {"!spec": {replicas: 2, template: *variedTemplate}}
  change: *rollout
- base: {apiVersion: apps/v1, kind: DaemonSet, <<: *workload}
  vary: {"!spec": {updateStrategy: {type: OnDelete}, template: *variedTemplate}}
  change: *rollout
- base: {apiVersion: apps/v1, kind: StatefulSet, <<: *workload}
  vary:
    "!spec":
      updateStrategy: {type: {$one: [OnDelete, RollingUpdate]}}
      template: *variedTemplate
      volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
  change: *rollout
- base: {apiVersion: batch/v1, kind: Job, spec: *job}
  vary: {"!spec": *variedJob}
  change: {spec: {activeDeadlineSeconds: 60}}
- base: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
  vary: {"!spec": {jobTemplate: {"!spec": *variedJob}, successfulJobsHistoryLimit: 0}}
  change: {spec: {suspend: true}}
- base: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
  vary:
    spec:
      behavior: {scaleDown: {stabilizationWindowSeconds: 0}, scaleUp: {selectPolicy: Min}}
      metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}]
  change: {spec: {minReplicas: 2}}
- base: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
  vary: {spec: {targetCPUUtilizationPercentage: 50}}
  change: {spec: {minReplicas: 2}}
- base: {apiVersion: policy/v1, kind: PodDisruptionBudget}
  vary: {spec: {minAvailable: {$one: [0, 50%]}, selector: {}}}
  change: {spec: {unhealthyPodEvictionPolicy: AlwaysAllow}}
- base:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
  vary: {spec: {tls: {$one: [[], [{hosts: [a.example.com]}]]}}}
  change: {spec: {ingressClassName: a}}
- base: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}
  change: {spec: {parameters: {"!kind": Gear, "!name": a}}}
- base: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
  # With an empty list or map in it, every update would count as a new generation.
  vary: {spec: {egress: [{}], ingress: [{ports: [{port: 80}]}]}}
  change: {spec: {podSelector: {matchLabels: {"!a": b}}}}
- base: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}
  vary: {endpoints: [{addresses: [192.0.2.1], deprecatedTopology: {a: b}}]}
  change: {ports: [{port: 80}]}
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  change: {rules: *rules}
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  vary: {aggregationRule: {"!clusterRoleSelectors": [{matchLabels: {a: b}}]}}
  change: {rules: *rules}
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}}
  change: {subjects: *subjects}
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}}
  change: {subjects: *subjects}
- base: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/a}
  vary: {parameters: {a: b}}
  change: {allowVolumeExpansion: true}
- base: {apiVersion: storage.k8s.io/v1, kind: CSIDriver}
  vary: {spec: {attachRequired: false}}
  change: {spec: {storageCapacity: true}}
- base: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: example.com, parameters: {a: b}}
- base: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}
  vary: {value: 7, globalDefault: false}
  change: {description: a}
- base: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}
  change: {overhead: {podFixed: {cpu: *quantity}}}
- base: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  change: {spec: {holderIdentity: a, renewTime: "2024-02-29T23:30:00.123456-05:00"}}
- base: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: nothing}}}
  change: {spec: {matchingPrecedence: 9000}}
- base: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
  change: {spec: {limited: {nominalConcurrencyShares: 1}}}
- base: {apiVersion: resource.k8s.io/v1, kind: DeviceClass}
  change: {spec: {selectors: [{cel: {expression: "true"}}]}}
- base: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: &devices {devices: {requests: [{name: a, exactly: {deviceClassName: b}}]}}}
- base: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: *devices}}
- base: {apiVersion: example.com/v1, kind: Gear}
  vary: &variedGear
    stray: 1
    status: {phase: Done}
    "!spec":
      size: {$one: [0, 7]}
      plain: ""
      port: {$one: [80, http]}
      stray: {a: b}
      teeth: [{}, {sharp: true, stray: 1}, {sharp: null}]
      byName: {a: {stray: 1}, b: {weight: 2}}
      free: {stray: {a: [1, null]}, known: {stray: 1}}
      embedded: {"!apiVersion": v1, "!kind": Pod, metadata: {name: a, stray: 1}, spec: {stray: 1}, stray: 1}
  change: &changedGear {spec: {size: 9}, status: {phase: Changed}}
- base: {apiVersion: example.com/v1, kind: Lever, spec: {note: null, size: null, plain: null}}
  vary: *variedGear
  change: *changedGear
