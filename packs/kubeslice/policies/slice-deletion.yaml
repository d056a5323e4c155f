# A slice is deleted only once it is empty. The lookups by label are Strong, as a cache could miss what the
# controller wrote a moment ago.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-deletion
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [DELETE]
      resources: [sliceconfigs]
  lookups:
  - name: workerSlices
    apiVersion: worker.kubeslice.io/v1alpha1
    kind: WorkerSliceConfig
    consistency: Strong
    fields: [spec.namespaceIsolationProfile.applicationNamespaces, status.onboardedAppNamespaces]
  - name: exports
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    consistency: Strong
    fields: []
  - name: exportsBySpec
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: ServiceExportConfig
    consistency: Serializable
    fields:
    - spec.sliceName
    - metadata.creationTimestamp
    - metadata.deletionTimestamp
    - metadata.managedFields.time
    indexes:
      slice: "[object.metadata.namespace + '/' + object.?spec.sliceName.orValue('')]"
  variables:
  - name: ofThisSlice
    expression: "{'original-slice-name': oldObject.metadata.name}"
  validations:
  # SC-36
  - forEach: lookups.workerSlices.list(request.namespace, variables.ofThisSlice)
    checks:
    - expression: item.?spec.namespaceIsolationProfile.applicationNamespaces.orValue([]) == []
      fieldPath: "Field: ApplicationNamespaces"
      messageExpression: >-
        '%s still has application namespaces; remove them from the SliceConfig first'.format([item.metadata.name])
    - expression: item.?status.onboardedAppNamespaces.orValue([]) == []
      fieldPath: "Field: OnboardedAppNamespaces"
      messageExpression: >-
        'namespaces are still leaving %s; try again once they have'.format([item.metadata.name])
  # SC-37. A new export has no label yet.
  - forEach: >-
      (lookups.exports.list(request.namespace, variables.ofThisSlice)
       + lookups.exportsBySpec.by('slice', request.namespace + '/' + oldObject.metadata.name)
           .filter(export, kubeslice.isRecent(export))
      ).map(export, export.metadata.name).distinct()
    expression: "false"
    fieldPath: ServiceExportConfig
    messageExpression: >-
      'the slice still has an export; delete the ServiceExportConfig "%s" first'.format([item])
