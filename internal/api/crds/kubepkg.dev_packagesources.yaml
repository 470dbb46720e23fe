---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: packagesources.kubepkg.dev
spec:
  group: kubepkg.dev
  names:
    kind: PackageSource
    listKind: PackageSourceList
    plural: packagesources
    shortNames:
    - pks
    singular: packagesource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.build
      name: Build
      type: integer
    - jsonPath: .metadata.labels.kubepkg\.dev/repository
      name: Repository
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: PackageSource defines one version of the package that it is named
          after.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PackageSourceSpec is what an index publishes for one version.
            properties:
              build:
                description: Tells repackagings of one version apart; the higher is
                  newer. Constraints ignore it.
                format: int32
                minimum: 0
                type: integer
              conflicts:
                description: Packages and capabilities that cannot share a cluster
                  with this package.
                items:
                  type: string
                type: array
              crds:
                description: The CustomResourceDefinitions that belong to this package,
                  by name.
                items:
                  type: string
                type: array
              images:
                description: Every container image that the package runs, pinned as
                  name:tag@sha256:digest. Bundles carry them.
                items:
                  type: string
                type: array
              permissions:
                description: The access that the package says it needs. Plans show
                  it beside what its charts grant.
                properties:
                  clusterWide:
                    description: The package reaches beyond its own namespaces.
                    type: boolean
                  rules:
                    description: The RBAC rules that its workloads are given.
                    items:
                      description: |-
                        PolicyRule holds information that describes a policy rule, but does not contain information
                        about who the rule applies to or which namespace the rule applies to.
                      properties:
                        apiGroups:
                          description: |-
                            apiGroups is the name of the APIGroup that contains the resources.  If multiple API groups are specified, any action requested against one of
                            the enumerated resources in any API group will be allowed. "" represents the core API group and "*" represents all API groups.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        nonResourceURLs:
                          description: |-
                            nonResourceURLs is a set of partial urls that a user should have access to.  *s are allowed, but only as the full, final step in the path
                            Since non-resource URLs are not namespaced, this field is only applicable for ClusterRoles referenced from a ClusterRoleBinding.
                            Rules can either apply to API resources (such as "pods" or "secrets") or non-resource URL paths (such as "/api"),  but not both.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        resourceNames:
                          description: resourceNames is an optional white list of
                            names that the rule applies to.  An empty set means that
                            everything is allowed.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        resources:
                          description: resources is a list of resources this rule
                            applies to. '*' represents all resources.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        verbs:
                          description: verbs is a list of Verbs that apply to ALL
                            the ResourceKinds contained in this rule. '*' represents
                            all verbs.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - verbs
                      type: object
                    type: array
                type: object
              provides:
                description: Capabilities on offer besides the package's own name,
                  such as ingress or api:cert-manager.io/v1.
                items:
                  type: string
                type: array
              rollback:
                description: Whether this version can be left for the one before.
                properties:
                  safe:
                    description: Going back from this version loses no data, so a
                      failed upgrade to it may be undone unasked.
                    type: boolean
                type: object
              sourceRef:
                description: The package tree that components with a path are read
                  from.
                properties:
                  kind:
                    description: kubepkg fetches an OCIArtifact itself. The other
                      two are Flux sources, for the flux backend.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - OCIArtifact
                    type: string
                  name:
                    description: The Flux source's name.
                    type: string
                  namespace:
                    description: The Flux source's namespace.
                    type: string
                  path:
                    description: 'The directory that component paths start from: packages
                      in a GitRepository, else the top.'
                    type: string
                  url:
                    description: The oci:// address of an OCIArtifact.
                    type: string
                required:
                - kind
                type: object
                x-kubernetes-validations:
                - message: OCIArtifact needs url; the other kinds need name and namespace
                  rule: 'self.kind == ''OCIArtifact'' ? has(self.url) : has(self.name)
                    && has(self.__namespace__)'
              variants:
                description: The ways to install the package. A cluster runs one of
                  them.
                items:
                  description: Variant is one way to install a package.
                  properties:
                    components:
                      description: The Helm releases that make up the variant. A meta
                        package has none.
                      items:
                        description: Component is one Helm release of a package.
                        properties:
                          chart:
                            description: A published chart, instead of path.
                            properties:
                              digest:
                                description: The hash of the .tgz. An archive with
                                  another is refused.
                                pattern: ^sha256:[a-f0-9]{64}$
                                type: string
                              name:
                                description: The chart's name.
                                type: string
                              repository:
                                description: A Helm repository by http:// or https://,
                                  or the oci:// path above the chart. kubepkg writes
                                  cluster:// for local content that it has stored.
                                pattern: ^(https?|oci|cluster)://
                                type: string
                              version:
                                description: One version, never a range.
                                type: string
                            required:
                            - name
                            - repository
                            - version
                            type: object
                          install:
                            description: Where and how to install it. A component
                              without this is skipped.
                            properties:
                              dependsOn:
                                description: Components of this variant that must
                                  be ready first.
                                items:
                                  type: string
                                type: array
                              healthCheckExprs:
                                description: CEL expressions that judge the custom
                                  resources in the chart.
                                items:
                                  description: HealthCheckExpr judges the objects
                                    of one kind.
                                  properties:
                                    apiVersion:
                                      description: The objects' apiVersion.
                                      type: string
                                    current:
                                      description: True for a healthy object.
                                      type: string
                                    failed:
                                      description: True for an object that will not
                                        turn healthy.
                                      type: string
                                    inProgress:
                                      description: True for an object that is still
                                        being worked on.
                                      type: string
                                    kind:
                                      description: The objects' kind.
                                      type: string
                                  required:
                                  - apiVersion
                                  - current
                                  - kind
                                  type: object
                                type: array
                              namespace:
                                description: The release's namespace, which is created
                                  if it is missing.
                                type: string
                              phase:
                                description: |-
                                  PreUpgrade installs the component only when the version changes, ahead of all others, with
                                  kubepkg.fromVersion and kubepkg.toVersion in its values. It is uninstalled after the upgrade.
                                enum:
                                - PreUpgrade
                                type: string
                              privileged:
                                description: Let the namespace run privileged pods.
                                type: boolean
                              readyWhen:
                                description: Conditions on any objects that must hold
                                  before the component is ready.
                                items:
                                  description: ReadyWhen waits for a condition of
                                    one object.
                                  properties:
                                    apiVersion:
                                      description: The object's apiVersion.
                                      type: string
                                    condition:
                                      description: The type of the entry in status.conditions.
                                      type: string
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace, if its
                                        kind has one. The component's by default.
                                      type: string
                                    status:
                                      description: The status to wait for. "True"
                                        by default.
                                      type: string
                                  required:
                                  - apiVersion
                                  - condition
                                  - kind
                                  - name
                                  type: object
                                type: array
                              releaseName:
                                description: The Helm release's name. The component's
                                  name by default.
                                type: string
                              upgradeCRDs:
                                description: What an upgrade does with the chart's
                                  crds/ directory. Skip by default.
                                enum:
                                - Skip
                                - Create
                                - CreateReplace
                                type: string
                              waitStrategy:
                                description: How Flux waits, under the flux backend.
                                enum:
                                - poller
                                - legacy
                                type: string
                            type: object
                          libraries:
                            description: The variant's libraries to copy into the
                              chart, by name.
                            items:
                              type: string
                            type: array
                          name:
                            description: Unique in the variant.
                            type: string
                          path:
                            description: The chart's directory in the package tree.
                            type: string
                          valuesFiles:
                            description: Files in the chart's directory that, merged
                              in order, replace its values.yaml.
                            items:
                              type: string
                            type: array
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set either path or chart
                          rule: has(self.path) != has(self.chart)
                        - message: libraries and valuesFiles need path
                          rule: has(self.path) || !(has(self.libraries) || has(self.valuesFiles))
                      type: array
                    dependsOn:
                      description: Short for requires entries that name only a package.
                      items:
                        type: string
                      type: array
                    libraries:
                      description: Library charts in the package tree that components
                        can use.
                      items:
                        description: Library is a library chart in the package tree.
                        properties:
                          name:
                            description: Its directory under a component's charts/.
                              The last part of path by default.
                            type: string
                          path:
                            description: Its directory in the package tree.
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    name:
                      description: Unique in the package.
                      type: string
                    requires:
                      description: What must be ready before this variant is installed.
                      items:
                        description: Requirement asks for a package or for a capability.
                        properties:
                          capability:
                            description: The capability that is needed, from whichever
                              package provides it.
                            type: string
                          components:
                            additionalProperties:
                              description: PassedValues is what a requirer sets on
                                one component of the package it requires.
                              properties:
                                values:
                                  description: Helm values.
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            description: Values for the package's components, by component
                              name. Its Package's own values win over them.
                            type: object
                          optional:
                            description: Never install it, but wait for it where it
                              is installed.
                            type: boolean
                          package:
                            description: The package that is needed.
                            type: string
                          variant:
                            description: The variant that the package must run.
                            type: string
                          version:
                            description: The versions of the package that will do,
                              such as ">=1.2 <2".
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set either package or capability
                          rule: has(self.__package__) != has(self.capability)
                        - message: variant and components need package
                          rule: has(self.__package__) || !(has(self.variant) || has(self.components))
                      type: array
                  required:
                  - name
                  type: object
                type: array
              version:
                description: A semantic version. A package without one matches only
                  an empty constraint.
                type: string
            type: object
          status:
            description: PackageSourceStatus says whether a source is valid.
            properties:
              conditions:
                description: Ready is true for a valid source.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
