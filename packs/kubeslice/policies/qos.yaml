# QS-2
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-qos
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceqosconfigs]
  validations:
  - expression: kubeslice.isGuaranteeWithinCeiling(object.?spec)
    fieldPath: Spec.BandwidthGuaranteedKbps
    message: the guarantee is above the ceiling; lower it, or raise bandwidthCeilingKbps
---
# QS-3
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-qos-deletion
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [DELETE]
      resources: [sliceqosconfigs]
  lookups:
  - name: workerSlices
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    consistency: Strong
    fields: [spec.sliceName]
  - name: slices
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    consistency: Serializable
    fields:
    - spec.overlayNetworkDeploymentMode
    - spec.standardQosProfileName
    - metadata.creationTimestamp
    - metadata.deletionTimestamp
    - metadata.managedFields.time
    indexes:
      profile: "[object.metadata.namespace + '/' + kubeslice.profile(object)]"
  variables:
  # A new slice has no worker slices yet.
  - name: slicesThatUseIt
    expression: >-
      (lookups.workerSlices.list(request.namespace, {'standard-qos-profile': oldObject.metadata.name})
         .map(workerSlice, workerSlice.?spec.sliceName.orValue(''))
       + lookups.slices.by('profile', request.namespace + '/' + oldObject.metadata.name)
           .map(slice, kubeslice.isRecent(slice), slice.metadata.name)
      ).distinct()
  validations:
  - expression: variables.slicesThatUseIt == []
    fieldPath: SliceQoSConfig
    message: the profile is in use; give its slices another one first
    messageExpression: >-
      'the profile is in use; first give these slices another one: ' + variables.slicesThatUseIt.join(', ')
