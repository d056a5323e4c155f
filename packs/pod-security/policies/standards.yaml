# The Pod Security Standards of Kubernetes 1.34. Pods that break them are refused, and workloads whose
# pods would be refused get a warning.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: pod-security-pods
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  placement: Precheck
  podTemplates:
    validationActions: [Warn]
    extraKinds: [{apiVersion: v1, kind: PodTemplate, path: template}]
  matchConditions:
  - name: not-exempt
    expression: "!(request.namespace in params.exemptNamespaces)"
  # An old pod that breaks the rules can still be labelled, scheduled and deleted.
  - name: new-pod-image-or-container
    expression: >-
      request.operation == 'CREATE' ||
      ['containers', 'initContainers', 'ephemeralContainers'].exists(list, object.spec[?list] != oldObject.spec[?list])
  variables:
  - name: spec
    expression: object.?spec.orValue({})
  - name: containers
    expression: >-
      variables.spec.?containers.orValue([]) + variables.spec.?initContainers.orValue([])
      + variables.spec.?ephemeralContainers.orValue([])
  - name: volumes
    expression: variables.spec.?volumes.orValue([])
  # The security context of each container, and of the pod. The pod's comes last, so that `index`
  # means the same container in every list.
  - name: contexts
    expression: variables.containers.map(container, container.?securityContext.orValue({}))
  - name: podContext
    expression: variables.spec.?securityContext.orValue({})
  - name: allContexts
    expression: variables.contexts + [variables.podContext]
  - name: restricted
    expression: params.level == 'restricted'
  - name: restrictedLinux
    expression: variables.restricted && variables.spec.?os.name.orValue('') != 'windows'
  - name: capabilities
    expression: >-
      variables.restrictedLinux ? ['NET_BIND_SERVICE'] :
      ['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE',
       'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']
  # The rest serve fields and messages, so a pod that passes never evaluates them.
  - name: path
    expression: >-
      ['containers', 'initContainers', 'ephemeralContainers'].map(list, list in variables.spec,
        variables.spec[list].transformList(i, container, 'spec.%s[%d]'.format([list, i])))
      .flatten() + ['spec']
  - name: who
    expression: >-
      variables.containers.map(container, 'container "%s"'.format([container.?name.orValue('')])) + ['the pod']

  validations:
  # Baseline

  - name: host-namespaces
    forEach: "['hostNetwork', 'hostPID', 'hostIPC']"
    expression: variables.spec[?item].orValue(false) != true
    reason: Forbidden
    fieldPath: spec.{item}
    messageExpression: "'the pod may not share a namespace with its node; remove ' + item"

  - name: privileged
    forEach: variables.contexts
    expression: item.?privileged.orValue(false) != true
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.privileged"
    messageExpression: variables.who[index] + ' may not be privileged; remove the field'

  - name: host-process
    forEach: variables.allContexts
    expression: item.?windowsOptions.hostProcess.orValue(false) != true
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.windowsOptions.hostProcess"
    messageExpression: variables.who[index] + ' may not run as a host process; remove the field'

  # The list is shorter if the level is restricted.
  - name: capabilities
    forEach: variables.contexts
    expression: item.?capabilities.add.orValue([]).all(capability, capability in variables.capabilities)
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.capabilities.add"
    messageExpression: >-
      '%s may not add %s; add only %s'.format([variables.who[index],
        item.capabilities.add.filter(capability, !(capability in variables.capabilities)).join(', '),
        variables.capabilities.join(', ')])

  - name: host-path-volumes
    forEach: variables.volumes
    expression: "!has(item.hostPath)"
    reason: Forbidden
    fieldPath: spec.volumes[{index}].hostPath
    messageExpression: >-
      'volume "%s" may not be a path on the node; use an emptyDir or a PersistentVolumeClaim'.format([item.name])

  # A container can have several ports, so this rule and the next list the violations. The API server
  # cannot build those lists, so each rule first asks whether there is any.
  - name: host-ports
    forEach: >-
      variables.containers.all(container, container.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0)) ? [] :
      variables.containers.transformList(i, container, has(container.ports),
        container.ports.transformList(j, port, port.?hostPort.orValue(0) != 0, {'container': i, 'port': j}))
      .flatten()
    expression: "false"
    reason: Forbidden
    fieldPath: "{variables.path[item.container]}.ports[{item.port}].hostPort"
    messageExpression: variables.who[item.container] + ' may not take a port of the node; remove hostPort, and use a Service'

  - name: host-probes
    forEach: >-
      variables.containers.all(container,
        [container.?livenessProbe.orValue({}), container.?readinessProbe.orValue({}), container.?startupProbe.orValue({}),
         container.?lifecycle.postStart.orValue({}), container.?lifecycle.preStop.orValue({})]
        .all(handler, handler.?httpGet.host.orValue('') == '' && handler.?tcpSocket.host.orValue('') == '')) ? [] :
      variables.containers.transformList(i, container,
        {?'livenessProbe': container.?livenessProbe,
         ?'readinessProbe': container.?readinessProbe,
         ?'startupProbe': container.?startupProbe,
         ?'lifecycle.postStart': container.?lifecycle.postStart,
         ?'lifecycle.preStop': container.?lifecycle.preStop}
        .transformList(field, handler,
          ['httpGet', 'tcpSocket'].map(action, handler[?action].host.orValue('') != '',
            {'container': i, 'handler': field, 'action': action})))
      .flatten(2)
    expression: "false"
    reason: Forbidden
    fieldPath: "{variables.path[item.container]}.{item.handler}.{item.action}.host"
    messageExpression: variables.who[item.container] + ' may probe and call only itself; remove host'

  - name: apparmor
    forEach: variables.allContexts
    expression: item.?appArmorProfile.type.orValue('RuntimeDefault') in ['RuntimeDefault', 'Localhost']
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.appArmorProfile.type"
    messageExpression: variables.who[index] + ' must stay confined by AppArmor; use RuntimeDefault or Localhost'

  - name: apparmor-annotations
    forEach: object.?metadata.annotations.orValue({})
    expression: >-
      !index.startsWith('container.apparmor.security.beta.kubernetes.io/') ||
      item in ['', 'runtime/default'] || item.startsWith('localhost/')
    reason: Forbidden
    fieldPath: metadata.annotations[{index}]
    messageExpression: >-
      'container "%s" must stay confined by AppArmor; use runtime/default or localhost/PROFILE'.format([index.split('/')[1]])

  - name: selinux-type
    forEach: variables.allContexts
    expression: >-
      item.?seLinuxOptions.type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t']
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.seLinuxOptions.type"
    messageExpression: >-
      variables.who[index] + ' may not have this SELinux type; use container_t, container_init_t, container_kvm_t or container_engine_t'

  - name: selinux-user
    forEach: variables.allContexts
    expression: item.?seLinuxOptions.user.orValue('') == ''
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.seLinuxOptions.user"
    messageExpression: variables.who[index] + ' may not choose its SELinux user; remove the field'

  - name: selinux-role
    forEach: variables.allContexts
    expression: item.?seLinuxOptions.role.orValue('') == ''
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.seLinuxOptions.role"
    messageExpression: variables.who[index] + ' may not choose its SELinux role; remove the field'

  - name: proc-mount
    forEach: variables.contexts
    expression: item.?procMount.orValue('Default') == 'Default'
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.procMount"
    messageExpression: variables.who[index] + ' may not unmask /proc; remove the field'

  - name: seccomp
    forEach: variables.allContexts
    expression: item.?seccompProfile.type.orValue('RuntimeDefault') in ['RuntimeDefault', 'Localhost']
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.seccompProfile.type"
    messageExpression: variables.who[index] + ' must stay confined by seccomp; use RuntimeDefault or Localhost'

  - name: sysctls
    forEach: variables.podContext.?sysctls.orValue([])
    expression: >-
      item.?name.orValue('') in [
        'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_local_reserved_ports',
        'net.ipv4.ip_unprivileged_port_start', 'net.ipv4.ping_group_range', 'net.ipv4.tcp_fin_timeout',
        'net.ipv4.tcp_keepalive_intvl', 'net.ipv4.tcp_keepalive_probes', 'net.ipv4.tcp_keepalive_time',
        'net.ipv4.tcp_rmem', 'net.ipv4.tcp_syncookies', 'net.ipv4.tcp_wmem']
    reason: Forbidden
    fieldPath: spec.securityContext.sysctls[{index}].name
    messageExpression: >-
      'the pod may not set %s, which is not a safe sysctl; remove it'.format([item.?name.orValue('')])

  # Restricted

  # A hostPath has been reported above, and a volume with no source is an emptyDir.
  - name: volume-types
    forEach: "variables.restricted ? variables.volumes : []"
    expression: >-
      item.all(key, key in ['name', 'hostPath',
        'configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image', 'persistentVolumeClaim', 'projected', 'secret'])
    reason: Forbidden
    fieldPath: spec.volumes[{index}].{item.filter(key, key != 'name')[0]}
    messageExpression: >-
      'volume "%s" is of a restricted type; mount it through a PersistentVolumeClaim'.format([item.name])

  - name: privilege-escalation
    forEach: "variables.restrictedLinux ? variables.contexts : []"
    expression: item.?allowPrivilegeEscalation.orValue(true) == false
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.allowPrivilegeEscalation"
    messageExpression: variables.who[index] + ' must set allowPrivilegeEscalation to false'

  # A container inherits the pod's setting.
  - name: run-as-non-root
    forEach: "variables.restricted ? variables.allContexts : []"
    expression: >-
      item.?runAsNonRoot.orValue(index == size(variables.contexts) || has(variables.podContext.runAsNonRoot)) == true
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.runAsNonRoot"
    messageExpression: variables.who[index] + ' must set runAsNonRoot to true'

  - name: run-as-user
    forEach: "variables.restricted ? variables.allContexts : []"
    expression: item.?runAsUser != optional.of(0)
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.runAsUser"
    messageExpression: variables.who[index] + ' may not run as user 0; choose another'

  # The profile's type has been checked above.
  - name: seccomp-required
    forEach: "variables.restrictedLinux && !variables.podContext.?seccompProfile.type.hasValue() ? variables.contexts : []"
    expression: item.?seccompProfile.type.hasValue()
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.seccompProfile.type"
    messageExpression: variables.who[index] + ' needs a seccomp profile; set RuntimeDefault or Localhost, here or on the pod'

  - name: drop-capabilities
    forEach: "variables.restrictedLinux ? variables.contexts : []"
    expression: "'ALL' in item.?capabilities.drop.orValue([])"
    reason: Forbidden
    fieldPath: "{variables.path[index]}.securityContext.capabilities.drop"
    messageExpression: variables.who[index] + ' must drop all capabilities; set drop to ["ALL"]'
