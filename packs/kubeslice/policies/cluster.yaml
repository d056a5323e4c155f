apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-cluster
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [clusters]
  variables:
  - name: coordinates
    expression: >-
      {'latitude': string(object.?spec.clusterProperty.geoLocation.latitude.orValue('')),
       'longitude': string(object.?spec.clusterProperty.geoLocation.longitude.orValue(''))}
  validations:
  # CL-2
  - forEach: "{'latitude': 90, 'longitude': 180}"
    expression: >-
      variables.coordinates.all(name, text, text == '') ||
      cel.bind(text, variables.coordinates[index],
        isDouble(text) && !math.isNaN(double(text)) && math.abs(double(text)) <= item)
    fieldPath: spec.clusterProperty.geoLocation
    messageExpression: >-
      'set %s to a number from -%d to %d, or leave out both coordinates'.format([index, item, item])

  # CL-3. KubeSlice accepts leading zeros and IPv4-mapped addresses, which `isIP` refuses. So each
  # well-formed part is replaced by a plain one, and `isIP` judges how they are put together.
  - forEach: object.?spec.nodeIPs.orValue([])
    expression: >-
      isIP(item.split(':', 10).map(part,
        part.matches(r'^(0*(25[0-5]|2[0-4]\d|1?\d?\d)\.){3}0*(25[0-5]|2[0-4]\d|1?\d?\d)$') ? '1.1.1.1' :
        part.matches(r'^0*[0-9a-fA-F]{1,4}$') ? '1' : part).join(':'))
    fieldPath: spec.nodeIPs
    message: write IPv4 or IPv6 addresses, with no prefix length or zone
    messageExpression: >-
      '"%s" is not an IP address; write one such as 192.0.2.1, with no prefix length or zone'.format([item])
---
# CL-4. The lookup is Strong, as a cache could miss a slice that the cluster joined a moment ago.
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
  validations:
  # The default slice holds no cluster back.
  - forEach: >-
      lookups.workerSlices.list(request.namespace, {'worker-cluster': oldObject.metadata.name})
        .map(workerSlice, workerSlice.metadata.labels)
    expression: >-
      item[?'original-slice-name'].orValue('') == kubeslice.defaultSlice(item[?'project-namespace'].orValue(''))
    fieldPath: Cluster
    message: the cluster is still in a slice; remove it from spec.clusters of the SliceConfig first
    messageExpression: >-
      'the cluster is still in the slice "%s"; remove it from spec.clusters of the SliceConfig first'
        .format([item['original-slice-name']])
