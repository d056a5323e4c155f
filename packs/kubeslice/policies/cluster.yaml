apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-cluster
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  placement: Precheck
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [clusters]
  variables:
  - name: latitude
    expression: string(object.?spec.clusterProperty.geoLocation.latitude.orValue(''))
  - name: longitude
    expression: string(object.?spec.clusterProperty.geoLocation.longitude.orValue(''))
  validations:
  # CL-2
  - expression: variables.latitude + variables.longitude == '' || kubeslice.isCoordinate(variables.latitude, 90)
    fieldPath: spec.clusterProperty.geoLocation
    message: set latitude to a number from -90 to 90, or leave out both coordinates
  - expression: variables.latitude + variables.longitude == '' || kubeslice.isCoordinate(variables.longitude, 180)
    fieldPath: spec.clusterProperty.geoLocation
    message: set longitude to a number from -180 to 180, or leave out both coordinates

  # CL-3. KubeSlice accepts leading zeros and IPv4-mapped addresses, which `isIP` refuses. So each
  # well-formed part is replaced by a plain one, and `isIP` judges how they are put together.
  - forEach: object.?spec.nodeIPs.orValue([])
    expression: >-
      isIP(item) || isIP(item.split(':', 10).map(part,
        part.matches(r'^(0*(25[0-5]|2[0-4]\d|1?\d?\d)\.){3}0*(25[0-5]|2[0-4]\d|1?\d?\d)$') ? '1.1.1.1' :
        part.matches(r'^0*[0-9a-fA-F]{1,4}$') ? '1' : part).join(':'))
    fieldPath: spec.nodeIPs
    message: write IPv4 or IPv6 addresses, with no prefix length or zone
    messageExpression: >-
      '"%s" is not an IP address; write one such as 192.0.2.1, with no prefix length or zone'.format([item])
---
# CL-4. The lookup by label is Strong, as a cache could miss what the controller wrote a moment ago.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-cluster-deletion
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [DELETE]
      resources: [clusters]
  lookups:
  - name: workerSlices
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    consistency: Strong
    fields: []
  - name: slices
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    consistency: Serializable
    fields:
    - spec.clusters
    - metadata.creationTimestamp
    - metadata.deletionTimestamp
    - metadata.managedFields.time
    indexes:
      member: kubeslice.members(object).map(name, object.metadata.namespace + '/' + name)
  validations:
  # A new member has no worker slice yet. The default slice holds no cluster back.
  - forEach: >-
      (lookups.workerSlices.list(request.namespace, {'worker-cluster': oldObject.metadata.name})
         .map(workerSlice, workerSlice.metadata.labels)
         .map(labels,
           labels[?'original-slice-name'].orValue('') != kubeslice.defaultSlice(labels[?'project-namespace'].orValue('')),
           labels[?'original-slice-name'].orValue(''))
       + lookups.slices.by('member', request.namespace + '/' + oldObject.metadata.name)
           .map(slice, kubeslice.isRecent(slice), slice.metadata.name)
           .filter(name, !kubeslice.isDefaultSlice(name, request.namespace, params))
      ).distinct()
    expression: "false"
    fieldPath: Cluster
    messageExpression: >-
      'the cluster is still in the slice "%s"; remove it from spec.clusters of the SliceConfig first'.format([item])
