# The output of `doorward crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionpolicies.doorward.dev
spec:
  group: doorward.dev
  names:
    categories:
    - doorward
    kind: AdmissionPolicy
    listKind: AdmissionPolicyList
    plural: admissionpolicies
    singular: admissionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: Reason
      type: string
    - jsonPath: ".status.placement"
      name: Runs in
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"TypeChecked\")].reason"
      name: Findings
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.conditions[?(@.type==\"Placed\")].message"
      name: Why there
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A rule for admitting objects, which may depend on other objects.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A rule for admitting objects, which may depend on other objects.
            properties:
              auditAnnotations:
                description: Values for the request's audit event.
                items:
                  description: A value for the audit event.
                  properties:
                    key:
                      description: The annotation's key, which is unique in the policy.
                      type: string
                    valueExpression:
                      description: A CEL expression for a string. Null or an empty string leaves the annotation out.
                      type: string
                  required:
                  - key
                  - valueExpression
                  type: object
                type: array
              failurePolicy:
                description: "What happens when a lookup fails or the policy is at fault. The default is Fail. Fail: The request is refused. Ignore: The request goes on, with a warning."
                enum:
                - Fail
                - Ignore
                type: string
              includeLifelines:
                description: "Whether the policy also applies to what a cluster needs to stay up: kube-system, kube-node-lease, Doorward's namespace, Leases, Nodes, Events, and token and access reviews."
                type: boolean
              lookups:
                description: The other objects that expressions read, as `lookups.NAME`.
                items:
                  description: Objects that expressions read with `lookups.NAME.get`, `list` and `by`.
                  properties:
                    apiVersion:
                      description: The API version of the objects.
                      type: string
                    consistency:
                      description: "Whether the watch cache may answer. The default is Cached. Cached: From the watch cache while that is fresh. A denial is confirmed with the API server. Strong: Always from the API server."
                      enum:
                      - Cached
                      - Strong
                      type: string
                    fields:
                      description: If given, only these fields are kept, with the name, namespace, uid and labels. Reading another is an error. A Secret's data is kept only if it is named here.
                      items:
                        type: string
                      type: array
                    indexes:
                      additionalProperties:
                        type: string
                      description: "CEL expressions over `object` for lists of strings: the keys under which `by` finds the object."
                      type: object
                    kind:
                      description: The kind of the objects.
                      type: string
                    kinds:
                      description: Several kinds to read as one, in place of `apiVersion` and `kind`.
                      items:
                        description: A kind of object.
                        properties:
                          apiVersion:
                            description: The API version, such as `v1` or `apps/v1`.
                            type: string
                          kind:
                            description: The kind, such as `Deployment`.
                            type: string
                        required:
                        - apiVersion
                        - kind
                        type: object
                      type: array
                    kindsFrom:
                      description: A CEL expression over `params` for a list of `{apiVersion, kind}`, which is added to `kinds`.
                      type: string
                    name:
                      description: The name under `lookups`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              matchConditions:
                description: CEL conditions that must all hold for the policy to apply. They may read `params`, but not `variables` or `lookups`.
                items:
                  description: A CEL expression with a name.
                  properties:
                    expression:
                      description: The CEL expression.
                      type: string
                    name:
                      description: A name that is unique in its list.
                      type: string
                  required:
                  - name
                  - expression
                  type: object
                type: array
              matchConstraints:
                description: Which requests the policy applies to.
                properties:
                  excludeResourceRules:
                    description: A request must match none of these rules.
                    items:
                      description: Operations on resources. `*` stands for all.
                      properties:
                        apiGroups:
                          description: API groups; the empty string is the core group.
                          items:
                            type: string
                          type: array
                        apiVersions:
                          description: API versions.
                          items:
                            type: string
                          type: array
                        kindsFrom:
                          description: A CEL expression over `params` for a list of `{apiVersion, kind}`, in place of `apiGroups`, `apiVersions` and `resources`. An item's `resource` gives a plural that is not regular.
                          type: string
                        operations:
                          description: Operations.
                          items:
                            description: "An operation that a rule matches. *: Every operation. CREATE: Creating an object. UPDATE: Updating or patching an object. DELETE: Deleting an object. CONNECT: Connecting to an object, as `kubectl exec` does."
                            enum:
                            - "*"
                            - CREATE
                            - UPDATE
                            - DELETE
                            - CONNECT
                            type: string
                          type: array
                        resourceNames:
                          description: If given, only objects with one of these names match.
                          items:
                            type: string
                          type: array
                        resources:
                          description: "Plural resource names, with an optional subresource: `pods`, `pods/status`, `pods/*`, `*/scale`."
                          items:
                            type: string
                          type: array
                        scope:
                          description: "Whether only namespaced or only cluster-scoped resources match. The default is both. *: Either scope. Cluster: Cluster-scoped resources, Namespaces among them. Namespaced: Namespaced resources."
                          enum:
                          - "*"
                          - Cluster
                          - Namespaced
                          type: string
                      required:
                      - operations
                      type: object
                    type: array
                  matchPolicy:
                    description: "Whether a rule also matches its resource in other API versions. The default is Equivalent. Exact: Only the versions that a rule names. Equivalent: Also the other versions of the same resource."
                    enum:
                    - Exact
                    - Equivalent
                    type: string
                  namespaceSelector:
                    description: The labels that the object's namespace must have. Other cluster-scoped objects always match.
                    properties:
                      matchExpressions:
                        description: Further conditions.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: "How the label relates to `values`. In: The label has one of the values. NotIn: The label is absent, or has none of the values. Exists: The label is present. DoesNotExist: The label is absent."
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: Required for In and NotIn, and empty otherwise.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                  objectSelector:
                    description: The labels that the new or the old object must have.
                    properties:
                      matchExpressions:
                        description: Further conditions.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: "How the label relates to `values`. In: The label has one of the values. NotIn: The label is absent, or has none of the values. Exists: The label is present. DoesNotExist: The label is absent."
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: Required for In and NotIn, and empty otherwise.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                  resourceRules:
                    description: A request must match one of these rules.
                    items:
                      description: Operations on resources. `*` stands for all.
                      properties:
                        apiGroups:
                          description: API groups; the empty string is the core group.
                          items:
                            type: string
                          type: array
                        apiVersions:
                          description: API versions.
                          items:
                            type: string
                          type: array
                        kindsFrom:
                          description: A CEL expression over `params` for a list of `{apiVersion, kind}`, in place of `apiGroups`, `apiVersions` and `resources`. An item's `resource` gives a plural that is not regular.
                          type: string
                        operations:
                          description: Operations.
                          items:
                            description: "An operation that a rule matches. *: Every operation. CREATE: Creating an object. UPDATE: Updating or patching an object. DELETE: Deleting an object. CONNECT: Connecting to an object, as `kubectl exec` does."
                            enum:
                            - "*"
                            - CREATE
                            - UPDATE
                            - DELETE
                            - CONNECT
                            type: string
                          type: array
                        resourceNames:
                          description: If given, only objects with one of these names match.
                          items:
                            type: string
                          type: array
                        resources:
                          description: "Plural resource names, with an optional subresource: `pods`, `pods/status`, `pods/*`, `*/scale`."
                          items:
                            type: string
                          type: array
                        scope:
                          description: "Whether only namespaced or only cluster-scoped resources match. The default is both. *: Either scope. Cluster: Cluster-scoped resources, Namespaces among them. Namespaced: Namespaced resources."
                          enum:
                          - "*"
                          - Cluster
                          - Namespaced
                          type: string
                      required:
                      - operations
                      type: object
                    type: array
                type: object
              mutations:
                description: Changes to the object, made in order.
                items:
                  description: One change to the object.
                  properties:
                    applyConfiguration:
                      description: A CEL `Object{}` to merge in, as server-side apply would.
                      properties:
                        expression:
                          description: The CEL expression.
                          type: string
                      required:
                      - expression
                      type: object
                    jsonPatch:
                      description: A CEL list of `JSONPatch{}` operations.
                      properties:
                        expression:
                          description: The CEL expression.
                          type: string
                      required:
                      - expression
                      type: object
                    patchType:
                      description: "Which of the other two fields is set. JSONPatch: By a list of JSON Patch operations. ApplyConfiguration: By a partial object."
                      enum:
                      - JSONPatch
                      - ApplyConfiguration
                      type: string
                  required:
                  - patchType
                  type: object
                type: array
              params:
                description: Any JSON, which expressions read as `params`.
                x-kubernetes-preserve-unknown-fields: true
              placement:
                description: "Where the policy runs. The default is Auto. Auto: In the API server if that gives the same answers, else in the webhook. Webhook: In the webhook. APIServer: In the API server."
                enum:
                - Auto
                - Webhook
                - APIServer
                type: string
              reinvocationPolicy:
                description: "Whether the mutations run once more after a later change to the object. The default is Never. Never: They run once. IfNeeded: They run once more if the object has changed."
                enum:
                - Never
                - IfNeeded
                type: string
              timeoutSeconds:
                description: How long the API server waits for the webhook, from 1 to 30 seconds. The default is 3.
                maximum: 30
                minimum: 1
                type: integer
              validationActions:
                description: What a failed validation leads to. The default is [Deny].
                items:
                  description: "What a failed validation leads to. Deny: The request is denied. Warn: The client gets a warning. Audit: The audit event records it."
                  enum:
                  - Deny
                  - Warn
                  - Audit
                  type: string
                type: array
              validations:
                description: What must be true of the final object.
                items:
                  description: One thing that must be true.
                  properties:
                    checks:
                      description: Several rules in place of `expression`, each with its own field and message. They are tried in order, and only the first that is broken is reported; under `forEach`, the first for each entry.
                      items:
                        description: One of a validation's `checks`.
                        properties:
                          expression:
                            description: A CEL expression that is true for a valid object.
                            type: string
                          fieldPath:
                            description: The field to blame. Braces hold a CEL expression.
                            type: string
                          message:
                            description: What to tell the user.
                            type: string
                          messageExpression:
                            description: A CEL expression for what to tell the user. If it fails, `message` is used.
                            type: string
                        required:
                        - expression
                        type: object
                      type: array
                    expression:
                      description: A CEL expression that is true for a valid object.
                      type: string
                    fieldPath:
                      description: The field to blame. Braces hold a CEL expression, as in `spec.ports[{index}].name`.
                      type: string
                    forEach:
                      description: A CEL list or map. The validation runs for each entry, with `item` and `index` bound.
                      type: string
                    message:
                      description: What to tell the user.
                      type: string
                    messageExpression:
                      description: A CEL expression for what to tell the user. If it fails, `message` is used.
                      type: string
                    name:
                      description: What results and logs call this rule. It is unique in the policy. The default is the rule's position, from 0.
                      type: string
                    reason:
                      description: "The reason, and so the HTTP code, of the denial. The default is Invalid. BadRequest: 400. Unauthorized: 401. Forbidden: 403. Conflict: 409. RequestEntityTooLarge: 413. Invalid: 422."
                      enum:
                      - BadRequest
                      - Unauthorized
                      - Forbidden
                      - Conflict
                      - RequestEntityTooLarge
                      - Invalid
                      type: string
                  type: object
                type: array
              variables:
                description: Named expressions, read as `variables.NAME`. Each is evaluated when first needed, and may read those before it.
                items:
                  description: A CEL expression with a name.
                  properties:
                    expression:
                      description: The CEL expression.
                      type: string
                    name:
                      description: A name that is unique in its list.
                      type: string
                  required:
                  - name
                  - expression
                  type: object
                type: array
            required:
            - matchConstraints
            type: object
          status:
            description: What Doorward has made of the policy.
            properties:
              conditions:
                description: Ready sums up Compiled, Enforced and LookupsReady. Placed says whether it runs in the API server, and if not, why. TypeChecked has what `doorward lint` finds. Safeguarded is false on a cluster too old for every protection.
                items:
                  description: A condition of the policy.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as a word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The type of the condition, such as Ready.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              lastGood:
                description: The version in force. It stays so while the spec does not compile, or has a lookup that cannot be served, across restarts too.
                properties:
                  generation:
                    description: Its generation.
                    minimum: 0
                    type: integer
                  spec:
                    description: Its spec.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - generation
                - spec
                type: object
              observedGeneration:
                description: The generation that this status describes.
                minimum: 0
                type: integer
              placement:
                description: "Where the policy runs: Webhook, APIServer, Both or None."
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
