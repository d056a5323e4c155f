name: a harmless ephemeral container
request:
  operation: UPDATE
  subResource: ephemeralcontainers
  oldObject: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}]}}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], ephemeralContainers: [{name: debug}]}
expect: {allowed: true}
---
name: a privileged ephemeral container
request:
  operation: UPDATE
  subResource: ephemeralcontainers
  oldObject: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}]}}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], ephemeralContainers: [{name: debug, securityContext: {privileged: true}}]}
expect: {allowed: false, code: 403, field: 'spec.ephemeralContainers[0].securityContext.privileged', message: container "debug"}
---
name: an old pod that breaks the rules can be labelled
request:
  operation: UPDATE
  oldObject: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}], hostPID: true}}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web, labels: {a: b}}
    spec: {containers: [{name: app}], hostPID: true}
expect: {allowed: true}
---
name: but cannot get a new image
request:
  operation: UPDATE
  oldObject:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, image: 'app:1'}], hostPID: true}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, image: 'app:2'}], hostPID: true}
expect: {allowed: false, code: 403, field: spec.hostPID}
---
name: a Deployment gets a warning
request:
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app, namespace: web}
    spec: {template: {spec: {containers: [{name: app, securityContext: {privileged: true}}]}}}
expect: {allowed: true, warnings: 1, message: 'spec.template.spec.containers[0].securityContext.privileged'}
---
name: so does a CronJob
request:
  object:
    apiVersion: batch/v1
    kind: CronJob
    metadata: {name: app, namespace: web}
    spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app, securityContext: {privileged: true}}]}}}}}
expect: {allowed: true, warnings: 1, message: 'spec.jobTemplate.spec.template.spec.containers[0].securityContext.privileged'}
---
name: so does a PodTemplate
request:
  object:
    apiVersion: v1
    kind: PodTemplate
    metadata: {name: app, namespace: web}
    template: {spec: {containers: [{name: app, securityContext: {privileged: true}}]}}
expect: {allowed: true, warnings: 1, message: 'template.spec.containers[0].securityContext.privileged'}
---
name: a harmless Job gets none
request:
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: app, namespace: web}
    spec: {template: {spec: {containers: [{name: app}]}}}
expect: {allowed: true, warnings: 0}
---
name: nor does scaling
request:
  operation: UPDATE
  oldObject:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app, namespace: web}
    spec: {template: {spec: {containers: [{name: app, securityContext: {privileged: true}}]}}}
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app, namespace: web}
    spec: {replicas: 2, template: {spec: {containers: [{name: app, securityContext: {privileged: true}}]}}}
expect: {allowed: true, warnings: 0}
---
name: the nulls that templates leave
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web, annotations: null}
    spec:
      containers: [{name: app, ports: null, securityContext: {seccompProfile: null, capabilities: {add: null}}}]
      volumes: null
      initContainers: null
      securityContext: {sysctls: null}
expect: {allowed: true}
---
name: a workload's new template gets a warning for each violation
request:
  operation: UPDATE
  oldObject:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: app, namespace: web}
    spec: {template: {spec: {containers: [{name: app}]}}}
  object:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: app, namespace: web}
    spec: {template: {spec: {containers: [{name: app, ports: [{hostPort: 80}, {hostPort: 443}]}], hostPID: true}}}
expect: {allowed: true, warnings: 3, message: 'spec.template.spec.containers[0].ports[1].hostPort'}
---
name: a ReplicationController may have no template
request: {object: {apiVersion: v1, kind: ReplicationController, metadata: {name: app, namespace: web}, spec: {}}}
expect: {allowed: true, warnings: 0}
---
name: a claim replaces the StatefulSet's volume of the same name, and the others keep their positions
request:
  object:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: app, namespace: web}
    spec:
      volumeClaimTemplates: [{metadata: {name: data}}]
      template:
        spec:
          containers: [{name: app}]
          volumes: [{name: data, hostPath: {path: /data}}, {name: logs, hostPath: {path: /var/log}}]
expect: {allowed: true, warnings: 1, message: 'spec.template.spec.volumes[1].hostPath: volume "logs"'}
---
name: an exception lifts the rule that it names, and no other
state:
- apiVersion: doorward.dev/v1alpha1
  kind: AdmissionException
  metadata: {name: node-exporter}
  spec:
    policies: [{name: pod-security-pods, rules: [host-namespaces]}]
    namespaces: [monitoring]
    reason: it reads the node's processes
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: monitoring}
    spec: {hostPID: true, containers: [{name: app, securityContext: {privileged: true}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.privileged'}
