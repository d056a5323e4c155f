name: a plain pod
request: {object: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}]}}}
expect: {allowed: true}
---
name: host namespaces that are off
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], hostNetwork: false, hostPID: false, hostIPC: false}
expect: {allowed: true}
---
name: hostNetwork
request:
  object: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}], hostNetwork: true}}
expect: {allowed: false, code: 403, field: spec.hostNetwork}
---
name: hostPID
request:
  object: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}], hostPID: true}}
expect: {allowed: false, code: 403, field: spec.hostPID}
---
name: hostIPC
request:
  object: {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: web}, spec: {containers: [{name: app}], hostIPC: true}}
expect: {allowed: false, code: 403, field: spec.hostIPC}
---
name: not privileged
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {privileged: false}}]}
expect: {allowed: true}
---
name: privileged
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {privileged: true}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.privileged', message: container "app"}
---
name: a privileged init container
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], initContainers: [{name: wait}, {name: setup, securityContext: {privileged: true}}]}
expect: {allowed: false, code: 403, field: 'spec.initContainers[1].securityContext.privileged', message: container "setup"}
---
name: not a host process
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {windowsOptions: {hostProcess: false}}}
expect: {allowed: true}
---
name: a host process container
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {windowsOptions: {hostProcess: true}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.windowsOptions.hostProcess'}
---
name: a host process pod
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {windowsOptions: {hostProcess: true}}}
expect: {allowed: false, code: 403, field: spec.securityContext.windowsOptions.hostProcess, message: the pod}
---
name: default capabilities
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {capabilities: {add: [CHOWN, SYS_CHROOT]}}}]}
expect: {allowed: true}
---
name: another capability
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {capabilities: {add: [CHOWN, NET_ADMIN]}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.capabilities.add', message: may not add NET_ADMIN;}
---
name: an NFS volume
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], volumes: [{name: data, nfs: {}}]}
expect: {allowed: true}
---
name: a hostPath volume
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], volumes: [{name: data, hostPath: {path: /}}]}
expect: {allowed: false, code: 403, field: 'spec.volumes[0].hostPath', message: '"data"'}
---
name: a host port of 0
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, ports: [{containerPort: 80, hostPort: 0}]}]}
expect: {allowed: true}
---
name: a host port
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].ports[1].hostPort'}
---
name: a probe of the pod itself
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, livenessProbe: {httpGet: {host: '', port: 80}}}]}
expect: {allowed: true}
---
name: a probe of another host
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, startupProbe: {tcpSocket: {host: example.com, port: 80}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].startupProbe.tcpSocket.host'}
---
name: a hook that calls another host
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, lifecycle: {preStop: {httpGet: {host: example.com, port: 80}}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].lifecycle.preStop.httpGet.host'}
---
name: a local AppArmor profile
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web, annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/app}}
    spec: {containers: [{name: app, securityContext: {appArmorProfile: {type: Localhost}}}]}
expect: {allowed: true}
---
name: AppArmor is off
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {appArmorProfile: {type: Unconfined}}}
expect: {allowed: false, code: 403, field: spec.securityContext.appArmorProfile.type}
---
name: AppArmor is off by annotation
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web, annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
    spec: {containers: [{name: app}]}
expect:
  allowed: false
  code: 403
  message: 'metadata.annotations[container.apparmor.security.beta.kubernetes.io/app]: '
  message: container "app"
---
name: an SELinux level and a container type
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {seLinuxOptions: {level: s0, type: container_engine_t}}}]}
expect: {allowed: true}
---
name: an SELinux type
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {seLinuxOptions: {type: spc_t}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.seLinuxOptions.type'}
---
name: an SELinux user
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {seLinuxOptions: {user: root}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.seLinuxOptions.user'}
---
name: an SELinux role
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {seLinuxOptions: {role: sysadm_r}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.seLinuxOptions.role'}
---
name: the default /proc
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {procMount: Default}}]}
expect: {allowed: true}
---
name: an unmasked /proc
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {procMount: Unmasked}}], hostUsers: false}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.procMount'}
---
name: the default seccomp profile
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {seccompProfile: {type: RuntimeDefault}}}
expect: {allowed: true}
---
name: seccomp is off
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app, securityContext: {seccompProfile: {type: Unconfined}}}]}
expect: {allowed: false, code: 403, field: 'spec.containers[0].securityContext.seccompProfile.type'}
---
name: a safe sysctl
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: '1'}]}}
expect: {allowed: true}
---
name: an unsafe sysctl
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}}
expect: {allowed: false, code: 403, field: 'spec.securityContext.sysctls[0].name', message: kernel.msgmax}
---
name: each host port is named
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers: [{name: app}]
      initContainers: [{name: proxy, ports: [{hostPort: 80}, {containerPort: 81}, {hostPort: 443}]}]
expect:
  allowed: false
  code: 403
  field: 'spec.initContainers[0].ports[0].hostPort'
  message: 'spec.initContainers[0].ports[2].hostPort: container "proxy"'
---
name: each probe and hook of another host is named
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec:
      containers:
      - {name: app, livenessProbe: {grpc: {port: 80}}}
      - {name: proxy, lifecycle: {preStop: {httpGet: {host: db}}}, startupProbe: {tcpSocket: {host: db}}}
expect:
  allowed: false
  code: 403
  field: 'spec.containers[1].lifecycle.preStop.httpGet.host'
  message: 'spec.containers[1].startupProbe.tcpSocket.host: container "proxy"'
---
name: each SELinux option is named
request:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: web}
    spec: {containers: [{name: app}], securityContext: {seLinuxOptions: {type: spc_t, role: sysadm_r}}}
expect:
  allowed: false
  code: 403
  field: spec.securityContext.seLinuxOptions.type
  message: 'spec.securityContext.seLinuxOptions.role: the pod'
