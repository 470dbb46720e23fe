---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: packages.kubepkg.dev
spec:
  group: kubepkg.dev
  names:
    kind: Package
    listKind: PackageList
    plural: packages
    shortNames:
    - pkg
    - pkgs
    singular: package
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.variant
      name: Variant
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.currentRevision
      name: Revision
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.availableVersion
      name: Available
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Package asks for the package that it is named after to be installed.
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
            description: PackageSpec is how a cluster wants one package.
            properties:
              build:
                description: With an exact version, this build of it and no other.
                format: int32
                minimum: 0
                type: integer
              components:
                additionalProperties:
                  description: ComponentOverride changes one component for this cluster.
                  properties:
                    enabled:
                      description: False leaves the component out.
                      type: boolean
                    ignoreDrift:
                      description: Fields and objects that may be changed by hand
                        without counting as drift.
                      items:
                        description: DriftException takes fields of some objects out
                          of the search for drift.
                        properties:
                          paths:
                            description: JSON Pointers to the fields, such as /spec/replicas.
                              Without any, the whole object may change or go.
                            items:
                              pattern: ^/
                              type: string
                            type: array
                          target:
                            description: The objects that it is about. All by default.
                            properties:
                              annotationSelector:
                                description: The same for the annotations.
                                type: string
                              group:
                                description: A regular expression for the whole API
                                  group.
                                type: string
                              kind:
                                description: A regular expression for the whole kind.
                                type: string
                              labelSelector:
                                description: A selector for the labels, such as "app=web,tier!=cache".
                                type: string
                              name:
                                description: A regular expression for the whole name.
                                type: string
                              namespace:
                                description: A regular expression for the whole namespace.
                                type: string
                              version:
                                description: A regular expression for the whole version,
                                  such as v1.
                                type: string
                            type: object
                        type: object
                      type: array
                    namespace:
                      description: Another namespace for the Helm release.
                      type: string
                    nullPaths:
                      description: JSON Pointers to values that are set to null last.
                        Unlike a null in values, they survive a patch.
                      items:
                        pattern: ^/
                        type: string
                      type: array
                    numberTypes:
                      additionalProperties:
                        description: NumberType is the type that a whole number has
                          in templates.
                        enum:
                        - Int64
                        - Float64
                        type: string
                      description: The types that whole numbers have in templates,
                        by JSON Pointer. Int64 is what --set gives. Float64 is what
                        Helm makes of a values file. A number without a type is a
                        Float64 that keeps its digits where it is printed plainly.
                      type: object
                    patches:
                      description: Changes to the objects and the hooks that the chart
                        renders, made in order. One that matches nothing is an error.
                      items:
                        description: Patch changes rendered objects, as a patch of
                          a kustomization does.
                        properties:
                          name:
                            description: The name of the file that --patch took it
                              from. Giving that file again replaces it.
                            type: string
                          patch:
                            description: A strategic merge patch as a map, or a JSON
                              patch as a list, or either as YAML text.
                            x-kubernetes-preserve-unknown-fields: true
                          target:
                            description: The objects to change. Without it, a strategic
                              merge patch names its object by kind and name.
                            properties:
                              annotationSelector:
                                description: The same for the annotations.
                                type: string
                              group:
                                description: A regular expression for the whole API
                                  group.
                                type: string
                              kind:
                                description: A regular expression for the whole kind.
                                type: string
                              labelSelector:
                                description: A selector for the labels, such as "app=web,tier!=cache".
                                type: string
                              name:
                                description: A regular expression for the whole name.
                                type: string
                              namespace:
                                description: A regular expression for the whole namespace.
                                type: string
                              version:
                                description: A regular expression for the whole version,
                                  such as v1.
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      type: array
                    releaseName:
                      description: Another name for the Helm release.
                      type: string
                    upgradeCRDs:
                      description: Replaces the source's upgradeCRDs.
                      enum:
                      - Skip
                      - Create
                      - CreateReplace
                      type: string
                    values:
                      description: Helm values, over all others.
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: Values read from Secrets and ConfigMaps, merged
                        in order under the inline values.
                      items:
                        description: ValuesReference points at a YAML document of
                          values, or at one value.
                        properties:
                          key:
                            description: The key in its data. values.yaml by default.
                            type: string
                          kind:
                            description: The kind of object that holds it.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. The component's by
                              default.
                            type: string
                          targetPath:
                            description: A path as --set takes it, such as auth.password.
                              With it, the key's text is that one value, exactly as
                              it is stored.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                    wait:
                      description: BeforeHooks (the default) waits for the objects
                        before the chart's post-install or post-upgrade hooks run,
                        and AfterHooks after them. Never waits only for hooks, on
                        removal too.
                      enum:
                      - BeforeHooks
                      - AfterHooks
                      - Never
                      type: string
                  type: object
                description: Overrides, by component name or else by release name.
                type: object
              crdPolicy:
                description: On removal, Retain (the default) leaves the package's
                  CRDs; Delete takes them and all their objects.
                enum:
                - Retain
                - Delete
                type: string
              dataPolicy:
                description: Retain keeps the package's data even on removal. Delete
                  also lets an upgrade or a rollback delete the data that it no longer
                  renders. By default only a removal deletes data.
                enum:
                - Retain
                - Delete
                type: string
              drift:
                description: What the operator does about objects changed by hand.
                  Report by default.
                enum:
                - Ignore
                - Report
                - Correct
                type: string
              ignoreDependencies:
                description: Packages and capabilities among its requirements to go
                  without.
                items:
                  type: string
                type: array
              installRequirements:
                description: Let the operator create the Packages that this one requires.
                type: boolean
              needs:
                description: Further requirements, each NAME[@CONSTRAINT] or a capability,
                  that must be ready first.
                items:
                  type: string
                type: array
              repository:
                description: Take the package from this Repository only. A hand-written
                  PackageSource wins all the same.
                type: string
              revisionHistoryLimit:
                description: How many PackageRevisions are kept; 10 by default. The
                  last good one always is.
                format: int32
                minimum: 1
                type: integer
              suspend:
                description: Leave the package as it is until this is unset.
                type: boolean
              upgrade:
                description: How a change is applied.
                properties:
                  atomic:
                    description: Undo a failed revision if its version is rollback-safe.
                      True by default.
                    type: boolean
                  maxAttempts:
                    description: How often the operator tries an upgrade that it began
                      by itself; 3 by default.
                    format: int32
                    minimum: 1
                    type: integer
                  mode:
                    description: Auto (the default) lets the operator take a newer
                      version inside the constraint. Manual has it wait for `kubepkg
                      approve`.
                    enum:
                    - Auto
                    - Manual
                    type: string
                  prePull:
                    description: Before an upgrade changes anything, pull its new
                      images onto the nodes that may run them.
                    type: boolean
                  replace:
                    description: Make an object anew if it cannot be changed in place,
                      and delete one that goes first if it blocks its successor. Data
                      is never replaced.
                    type: boolean
                  timeout:
                    description: How long the components have to turn ready; 10m by
                      default.
                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                    type: string
                  window:
                    description: When the operator may begin such an upgrade. At any
                      time by default.
                    properties:
                      days:
                        description: The days on which it opens. Every day by default.
                        items:
                          enum:
                          - Mon
                          - Tue
                          - Wed
                          - Thu
                          - Fri
                          - Sat
                          - Sun
                          type: string
                        type: array
                      end:
                        description: When it closes, as HH:MM. A time that is not
                          after start is on the next day.
                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                        type: string
                      start:
                        description: When it opens, as HH:MM.
                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                        type: string
                      timeZone:
                        description: An IANA zone such as Europe/Berlin. UTC by default.
                        type: string
                    required:
                    - end
                    - start
                    type: object
                type: object
              variant:
                description: 'The variant to run. Without it: the one that a requirer
                  names, else default.'
                type: string
              version:
                description: The versions that will do, such as "~1.16". Empty allows
                  any.
                type: string
            type: object
          status:
            description: PackageStatus is what runs.
            properties:
              availableBuild:
                description: The build of that version.
                format: int32
                type: integer
              availableVersion:
                description: A newer version or build, which the operator has found
                  and does not take by itself, or not now.
                type: string
              build:
                description: The build of that version.
                format: int32
                type: integer
              conditions:
                description: Ready says whether the package runs as asked, and if
                  not, why. While the operator runs, Healthy follows its live objects,
                  and Advisory says if its version is withdrawn, deprecated or under
                  an advisory.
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
              currentRevision:
                description: The number of the revision that runs.
                format: int64
                type: integer
              dependencies:
                additionalProperties:
                  description: DependencyStatus is the state of a required package.
                  properties:
                    ready:
                      description: It is ready.
                      type: boolean
                  required:
                  - ready
                  type: object
                description: The packages that this one waits for, by name.
                type: object
              handledRequest:
                description: The kubepkg.dev/request annotation that the conditions
                  answer.
                type: string
              history:
                description: The last ten revisions, newest first.
                items:
                  description: HistoryEntry sums up one revision.
                  properties:
                    phase:
                      description: Its phase.
                      type: string
                    revision:
                      description: Its number.
                      format: int64
                      type: integer
                    rollbackSafe:
                      description: Its version is rollback-safe.
                      type: boolean
                    version:
                      description: Its version.
                      type: string
                  required:
                  - revision
                  type: object
                type: array
              progress:
                description: What the operator is doing for a request, for the CLI
                  that follows it.
                properties:
                  components:
                    description: One entry for each component that was started.
                    items:
                      description: ComponentProgress is one line of progress.
                      properties:
                        detail:
                          description: What is being done or waited for.
                          type: string
                        label:
                          description: The component, as the CLI names it.
                          type: string
                        phase:
                          description: Working, Succeeded, Failed or Warning.
                          type: string
                      required:
                      - label
                      - phase
                      type: object
                    type: array
                  request:
                    description: The request's id.
                    type: string
                required:
                - request
                type: object
              retry:
                description: Present while the operator waits to try a failed change
                  again.
                properties:
                  attempts:
                    description: The failures so far.
                    format: int32
                    type: integer
                  nextAttempt:
                    description: When the next try is due. A new kubepkg.dev/retry
                      annotation does not wait for it.
                    format: date-time
                    type: string
                required:
                - attempts
                type: object
              version:
                description: The version that runs.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
