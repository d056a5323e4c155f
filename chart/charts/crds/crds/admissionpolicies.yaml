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
    - jsonPath: ".status.violations"
      name: Violations
      type: integer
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
              background:
                description: Whether audits evaluate the policy. The default is true.
                type: boolean
              existingViolations:
                description: "What becomes of an update that breaks a rule just as the stored object does. The default is Deny. Deny: It is treated like any other violation. Allow: It is admitted with a warning, unless it also brings a new violation."
                enum:
                - Deny
                - Allow
                type: string
              failurePolicy:
                description: "What happens when a lookup fails or the policy is at fault. The default is Fail. Fail: The request is refused. Ignore: The request goes on, with a warning."
                enum:
                - Fail
                - Ignore
                type: string
              imports:
                description: The libraries whose functions the expressions call.
                items:
                  description: An AdmissionLibrary whose functions a policy calls.
                  properties:
                    as:
                      description: The name that expressions call it by, as in `team.isManaged(object)`. The default is `name`.
                      type: string
                    name:
                      description: The library's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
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
                      description: "Whether the watch cache may answer, and whether racing writes are ordered. The default is Cached, or Serializable if the lookup is read by `by` or `list`, and the policy denies writes of its kind. Snapshot: From a copy in the webhook configuration, so valid writes pass with no replica running. Cached: From the watch cache while that is fresh. A denial is confirmed with the API server. Strong: Always from the API server. Serializable: Racing writes get the verdicts that they would get one at a time."
                      enum:
                      - Snapshot
                      - Cached
                      - Strong
                      - Serializable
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
                    namespaces:
                      description: If given, only these namespaces are read, so a Role in each is enough. To ask for an object in another is an error.
                      items:
                        type: string
                      type: array
                    optional:
                      description: Whether a kind that the cluster does not serve counts as having no objects. An outage still makes the lookup fail.
                      type: boolean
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
              mutationMode:
                description: "Whether the mutations change the object. The default is Apply. Apply: They do. DryRun: They change nothing, and the client is warned of the paths that they would change."
                enum:
                - Apply
                - DryRun
                type: string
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
                description: "Where the policy runs. The default is Auto. Auto: In the API server if that gives the same answers, else in the webhook. A policy that is there for a forEach, a fieldPath, a reason or a Snapshot lookup gets a precheck if it can have one. Webhook: In the webhook. APIServer: In the API server. Precheck: The API server admits what passes the validations, and calls the webhook for the rest."
                enum:
                - Auto
                - Webhook
                - APIServer
                - Precheck
                type: string
              podTemplates:
                description: If given, a policy for pods also checks the pod that a workload would make. `{}` is enough.
                properties:
                  extraKinds:
                    description: More kinds of workload, besides Kubernetes' own.
                    items:
                      description: A kind that holds a pod template.
                      properties:
                        apiVersion:
                          description: The API version, such as `argoproj.io/v1alpha1`.
                          type: string
                        kind:
                          description: The kind, such as `Rollout`.
                          type: string
                        path:
                          description: Where the template is, such as `spec.template`.
                          type: string
                        resource:
                          description: The plural, if it is not regular.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - path
                      type: object
                    type: array
                  validationActions:
                    description: What a template that breaks a rule leads to. The default is the policy's actions, with their overrides, and it is never stricter than those.
                    items:
                      description: "What a failed validation leads to. Deny: The request is denied. Warn: The client gets a warning. Audit: The audit event records it."
                      enum:
                      - Deny
                      - Warn
                      - Audit
                      type: string
                    type: array
                type: object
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
              validationActionOverrides:
                description: Other `validationActions` for some namespaces. The first whose selector matches wins.
                items:
                  description: The `validationActions` of some namespaces.
                  properties:
                    namespaceSelector:
                      description: The labels that the object's namespace must have. It matches no cluster-scoped object other than a Namespace.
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
                    validationActions:
                      description: What a failed validation leads to there.
                      items:
                        description: "What a failed validation leads to. Deny: The request is denied. Warn: The client gets a warning. Audit: The audit event records it."
                        enum:
                        - Deny
                        - Warn
                        - Audit
                        type: string
                      type: array
                  required:
                  - namespaceSelector
                  - validationActions
                  type: object
                type: array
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
                      description: What results, logs and exceptions call this rule. It is unique in the policy. The default is the rule's position, from 0.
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
                description: Ready sums up Compiled, Enforced and LookupsReady. Placed says whether it runs in the API server, and if not, why. Serializable says whether racing writes are ordered. TypeChecked has what `doorward lint` finds. Safeguarded is false on a cluster too old for every protection. Audited says whether `violations` is of this generation, and complete.
                items:
                  description: A condition of the object.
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
                  libraries:
                    description: The spec of each library that it was compiled with, by name.
                    x-kubernetes-preserve-unknown-fields: true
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
                description: "Where the policy runs: Webhook, Precheck, APIServer, Both or None."
                type: string
              violations:
                description: How many times the stored objects broke its rules in the last audit. Only `serve --reports` sets it.
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionexceptions.doorward.dev
spec:
  group: doorward.dev
  names:
    categories:
    - doorward
    kind: AdmissionException
    listKind: AdmissionExceptionList
    plural: admissionexceptions
    singular: admissionexception
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: Reason
      type: string
    - jsonPath: ".spec.expires"
      name: Expires
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Spares some objects from a policy, or from some of its rules. It needs at least one of `namespaces`, `names`, `namespaceSelector`, `objectSelector` and `matchConditions`, and all that are given must hold.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Spares some objects from a policy, or from some of its rules. It needs at least one of `namespaces`, `names`, `namespaceSelector`, `objectSelector` and `matchConditions`, and all that are given must hold.
            properties:
              expires:
                description: When the exception ends, such as `2027-03-01T00:00:00Z`.
                format: date-time
                type: string
              matchConditions:
                description: CEL conditions that must all hold. One that ends in an error does not.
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
              names:
                description: The object must have one of these names.
                items:
                  type: string
                type: array
              namespaceSelector:
                description: The labels that the object's namespace must have. It matches no cluster-scoped object other than a Namespace.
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
              namespaces:
                description: The object must be in one of these namespaces, or be one of them.
                items:
                  type: string
                type: array
              objectSelector:
                description: The labels that the new object must have, or in a deletion the old one.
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
              policies:
                description: What the objects are spared from.
                items:
                  description: A policy, or some of its rules.
                  properties:
                    name:
                      description: The policy's name.
                      type: string
                    rules:
                      description: The rules. Without them it is the whole policy, its mutations too.
                      items:
                        description: A rule's name, or its position from 0.
                        x-kubernetes-int-or-string: true
                      type: array
                  required:
                  - name
                  type: object
                type: array
              reason:
                description: Why it is needed.
                type: string
            required:
            - policies
            - reason
            type: object
          status:
            description: What Doorward has made of the exception.
            properties:
              appliesTo:
                description: Those of the policies and rules that it names which are in force.
                items:
                  description: A policy, or some of its rules.
                  properties:
                    name:
                      description: The policy's name.
                      type: string
                    rules:
                      description: The rules. Without them it is the whole policy, its mutations too.
                      items:
                        description: A rule's name, or its position from 0.
                        x-kubernetes-int-or-string: true
                      type: array
                  required:
                  - name
                  type: object
                type: array
              conditions:
                description: Ready is true while it spares objects, on every replica and in the API server. Expired is true once it has ended.
                items:
                  description: A condition of the object.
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
                description: The version in force. It stays so while the spec does not compile, across restarts too.
                properties:
                  generation:
                    description: Its generation.
                    minimum: 0
                    type: integer
                  libraries:
                    description: The spec of each library that it was compiled with, by name.
                    x-kubernetes-preserve-unknown-fields: true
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
            required:
            - observedGeneration
            - conditions
            - appliesTo
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionlibraries.doorward.dev
spec:
  group: doorward.dev
  names:
    categories:
    - doorward
    kind: AdmissionLibrary
    listKind: AdmissionLibraryList
    plural: admissionlibraries
    singular: admissionlibrary
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: Reason
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CEL functions that policies share.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: CEL functions that policies share.
            properties:
              functions:
                description: Each sees its parameters, and the functions before it.
                items:
                  description: One function.
                  properties:
                    expression:
                      description: The CEL expression for its result.
                      type: string
                    name:
                      description: A name that is unique in the library.
                      type: string
                    parameters:
                      description: The names of its arguments.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - expression
                  type: object
                type: array
            required:
            - functions
            type: object
          status:
            description: What Doorward has made of the library.
            properties:
              conditions:
                description: Ready is true if this generation compiles, and can be imported.
                items:
                  description: A condition of the object.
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
              importedBy:
                description: The policies in the cluster that import it.
                items:
                  type: string
                type: array
              lastGood:
                description: The version in force. It stays so while the spec does not compile, across restarts too.
                properties:
                  generation:
                    description: Its generation.
                    minimum: 0
                    type: integer
                  libraries:
                    description: The spec of each library that it was compiled with, by name.
                    x-kubernetes-preserve-unknown-fields: true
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
            required:
            - observedGeneration
            - conditions
            - importedBy
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
