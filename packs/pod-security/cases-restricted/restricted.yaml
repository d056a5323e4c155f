name: the pod sets what containers inherit
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: true}
---
name: each container sets it
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers:
      - name: app
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          runAsNonRoot: true
          runAsUser: 1
          seccompProfile: {type: RuntimeDefault}
      securityContext: {}
expect: {allowed: true}
---
name: the baseline still holds
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      hostPID: true
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: spec.hostPID}
---
name: an exempt namespace
request:
  object: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: cni}, spec: {containers: [{name: app}], hostNetwork: true}}
expect: {allowed: true}
---
name: plain volumes
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      volumes: [{name: a, secret: {}}, {name: b, image: {}}, {name: c}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: true}
---
name: an NFS volume
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      volumes: [{name: data, nfs: {}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.volumes[0].nfs', message: '"data"'}
---
name: privilege escalation is not ruled out
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.allowPrivilegeEscalation'}
---
name: privilege escalation is allowed
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: true, capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.allowPrivilegeEscalation'}
---
name: nobody sets runAsNonRoot
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      securityContext: {seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.runAsNonRoot'}
---
name: a container overrides runAsNonRoot
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers:
      - {name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsNonRoot: false}}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.runAsNonRoot'}
---
name: the pod allows root, though no container does
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers:
      - {name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsNonRoot: true}}
      securityContext: {runAsNonRoot: false, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: spec.securityContext.runAsNonRoot}
---
name: a container runs as user 0
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsUser: 0}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.runAsUser'}
---
name: the pod runs as user 0
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, runAsUser: 0}
expect: {allowed: false, code: 403, field: spec.securityContext.runAsUser}
---
name: no seccomp profile
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.seccompProfile.type'}
---
name: capabilities are not all dropped
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [NET_RAW]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.capabilities.drop'}
---
name: a null drops nothing
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: null}}}]
      initContainers: null
      volumes: null
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.capabilities.drop'}
---
name: NET_BIND_SERVICE may be added
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers:
      - {name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: true}
---
name: CHOWN may not
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.capabilities.add'}
---
name: a Windows pod is spared the Linux settings
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], os: {name: windows}, securityContext: {runAsNonRoot: true}}
expect: {allowed: true}
---
name: but not runAsNonRoot
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], os: {name: windows}}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.runAsNonRoot'}
---
name: an ephemeral container must be restricted too
request:
  operation: UPDATE
  subResource: ephemeralcontainers
  oldObject:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      ephemeralContainers: [{name: debug}]
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
expect: {allowed: false, code: 403, field: 'spec.ephemeralContainers[0].securityContext.allowPrivilegeEscalation'}
