---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: packagesets.kubepkg.dev
spec:
  group: kubepkg.dev
  names:
    kind: PackageSet
    listKind: PackageSetList
    plural: packagesets
    shortNames:
    - pkgset
    singular: packageset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyClusters
      name: Ready Clusters
      type: integer
    - jsonPath: .status.updatedClusters
      name: Updated
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: PackageSet puts the same Repositories and Packages on many Clusters.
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
            description: PackageSetSpec says what goes where, and how fast.
            properties:
              clusterSelector:
                description: The Clusters to write to. Empty means all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              overrides:
                description: What differs on some clusters, merged over the packages
                  in order.
                items:
                  description: SetOverride changes packages of a set on some of its
                    clusters.
                  properties:
                    clusterSelector:
                      description: The Clusters that it is for. Empty means all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    packages:
                      description: Packages of the set. Maps are merged into theirs,
                        and any other field that is given replaces theirs.
                      items:
                        description: SetPackage is a Package for each member.
                        properties:
                          name:
                            description: Its name.
                            type: string
                          spec:
                            description: Its spec.
                            properties:
                              build:
                                description: With an exact version, this build of
                                  it and no other.
                                format: int32
                                minimum: 0
                                type: integer
                              components:
                                additionalProperties:
                                  description: ComponentOverride changes one component
                                    for this cluster.
                                  properties:
                                    enabled:
                                      description: False leaves the component out.
                                      type: boolean
                                    ignoreDrift:
                                      description: Fields and objects that may be
                                        changed by hand without counting as drift.
                                      items:
                                        description: DriftException takes fields of
                                          some objects out of the search for drift.
                                        properties:
                                          paths:
                                            description: JSON Pointers to the fields,
                                              such as /spec/replicas. Without any,
                                              the whole object may change or go.
                                            items:
                                              pattern: ^/
                                              type: string
                                            type: array
                                          target:
                                            description: The objects that it is about.
                                              All by default.
                                            properties:
                                              annotationSelector:
                                                description: The same for the annotations.
                                                type: string
                                              group:
                                                description: A regular expression
                                                  for the whole API group.
                                                type: string
                                              kind:
                                                description: A regular expression
                                                  for the whole kind.
                                                type: string
                                              labelSelector:
                                                description: A selector for the labels,
                                                  such as "app=web,tier!=cache".
                                                type: string
                                              name:
                                                description: A regular expression
                                                  for the whole name.
                                                type: string
                                              namespace:
                                                description: A regular expression
                                                  for the whole namespace.
                                                type: string
                                              version:
                                                description: A regular expression
                                                  for the whole version, such as v1.
                                                type: string
                                            type: object
                                        type: object
                                      type: array
                                    namespace:
                                      description: Another namespace for the Helm
                                        release.
                                      type: string
                                    nullPaths:
                                      description: JSON Pointers to values that are
                                        set to null last. Unlike a null in values,
                                        they survive a patch.
                                      items:
                                        pattern: ^/
                                        type: string
                                      type: array
                                    numberTypes:
                                      additionalProperties:
                                        description: NumberType is the type that a
                                          whole number has in templates.
                                        enum:
                                        - Int64
                                        - Float64
                                        type: string
                                      description: The types that whole numbers have
                                        in templates, by JSON Pointer. Int64 is what
                                        --set gives. Float64 is what Helm makes of
                                        a values file. A number without a type is
                                        a Float64 that keeps its digits where it is
                                        printed plainly.
                                      type: object
                                    patches:
                                      description: Changes to the objects and the
                                        hooks that the chart renders, made in order.
                                        One that matches nothing is an error.
                                      items:
                                        description: Patch changes rendered objects,
                                          as a patch of a kustomization does.
                                        properties:
                                          name:
                                            description: The name of the file that
                                              --patch took it from. Giving that file
                                              again replaces it.
                                            type: string
                                          patch:
                                            description: A strategic merge patch as
                                              a map, or a JSON patch as a list, or
                                              either as YAML text.
                                            x-kubernetes-preserve-unknown-fields: true
                                          target:
                                            description: The objects to change. Without
                                              it, a strategic merge patch names its
                                              object by kind and name.
                                            properties:
                                              annotationSelector:
                                                description: The same for the annotations.
                                                type: string
                                              group:
                                                description: A regular expression
                                                  for the whole API group.
                                                type: string
                                              kind:
                                                description: A regular expression
                                                  for the whole kind.
                                                type: string
                                              labelSelector:
                                                description: A selector for the labels,
                                                  such as "app=web,tier!=cache".
                                                type: string
                                              name:
                                                description: A regular expression
                                                  for the whole name.
                                                type: string
                                              namespace:
                                                description: A regular expression
                                                  for the whole namespace.
                                                type: string
                                              version:
                                                description: A regular expression
                                                  for the whole version, such as v1.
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
                                      description: Values read from Secrets and ConfigMaps,
                                        merged in order under the inline values.
                                      items:
                                        description: ValuesReference points at a YAML
                                          document of values, or at one value.
                                        properties:
                                          key:
                                            description: The key in its data. values.yaml
                                              by default.
                                            type: string
                                          kind:
                                            description: The kind of object that holds
                                              it.
                                            enum:
                                            - Secret
                                            - ConfigMap
                                            type: string
                                          name:
                                            description: The object's name.
                                            type: string
                                          namespace:
                                            description: The object's namespace. The
                                              component's by default.
                                            type: string
                                          targetPath:
                                            description: A path as --set takes it,
                                              such as auth.password. With it, the
                                              key's text is that one value, exactly
                                              as it is stored.
                                            type: string
                                        required:
                                        - kind
                                        - name
                                        type: object
                                      type: array
                                    wait:
                                      description: BeforeHooks (the default) waits
                                        for the objects before the chart's post-install
                                        or post-upgrade hooks run, and AfterHooks
                                        after them. Never waits only for hooks, on
                                        removal too.
                                      enum:
                                      - BeforeHooks
                                      - AfterHooks
                                      - Never
                                      type: string
                                  type: object
                                description: Overrides, by component name or else
                                  by release name.
                                type: object
                              crdPolicy:
                                description: On removal, Retain (the default) leaves
                                  the package's CRDs; Delete takes them and all their
                                  objects.
                                enum:
                                - Retain
                                - Delete
                                type: string
                              dataPolicy:
                                description: Retain keeps the package's data even
                                  on removal. Delete also lets an upgrade or a rollback
                                  delete the data that it no longer renders. By default
                                  only a removal deletes data.
                                enum:
                                - Retain
                                - Delete
                                type: string
                              drift:
                                description: What the operator does about objects
                                  changed by hand. Report by default.
                                enum:
                                - Ignore
                                - Report
                                - Correct
                                type: string
                              ignoreDependencies:
                                description: Packages and capabilities among its requirements
                                  to go without.
                                items:
                                  type: string
                                type: array
                              installRequirements:
                                description: Let the operator create the Packages
                                  that this one requires.
                                type: boolean
                              needs:
                                description: Further requirements, each NAME[@CONSTRAINT]
                                  or a capability, that must be ready first.
                                items:
                                  type: string
                                type: array
                              repository:
                                description: Take the package from this Repository
                                  only. A hand-written PackageSource wins all the
                                  same.
                                type: string
                              revisionHistoryLimit:
                                description: How many PackageRevisions are kept; 10
                                  by default. The last good one always is.
                                format: int32
                                minimum: 1
                                type: integer
                              suspend:
                                description: Leave the package as it is until this
                                  is unset.
                                type: boolean
                              upgrade:
                                description: How a change is applied.
                                properties:
                                  atomic:
                                    description: Undo a failed revision if its version
                                      is rollback-safe. True by default.
                                    type: boolean
                                  maxAttempts:
                                    description: How often the operator tries an upgrade
                                      that it began by itself; 3 by default.
                                    format: int32
                                    minimum: 1
                                    type: integer
                                  mode:
                                    description: Auto (the default) lets the operator
                                      take a newer version inside the constraint.
                                      Manual has it wait for `kubepkg approve`.
                                    enum:
                                    - Auto
                                    - Manual
                                    type: string
                                  prePull:
                                    description: Before an upgrade changes anything,
                                      pull its new images onto the nodes that may
                                      run them.
                                    type: boolean
                                  replace:
                                    description: Make an object anew if it cannot
                                      be changed in place, and delete one that goes
                                      first if it blocks its successor. Data is never
                                      replaced.
                                    type: boolean
                                  timeout:
                                    description: How long the components have to turn
                                      ready; 10m by default.
                                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                                    type: string
                                  window:
                                    description: When the operator may begin such
                                      an upgrade. At any time by default.
                                    properties:
                                      days:
                                        description: The days on which it opens. Every
                                          day by default.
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
                                        description: When it closes, as HH:MM. A time
                                          that is not after start is on the next day.
                                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                        type: string
                                      start:
                                        description: When it opens, as HH:MM.
                                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                        type: string
                                      timeZone:
                                        description: An IANA zone such as Europe/Berlin.
                                          UTC by default.
                                        type: string
                                    required:
                                    - end
                                    - start
                                    type: object
                                type: object
                              variant:
                                description: 'The variant to run. Without it: the
                                  one that a requirer names, else default.'
                                type: string
                              version:
                                description: The versions that will do, such as "~1.16".
                                  Empty allows any.
                                type: string
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                  required:
                  - packages
                  type: object
                type: array
              packages:
                description: The Packages to write.
                items:
                  description: SetPackage is a Package for each member.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    spec:
                      description: Its spec.
                      properties:
                        build:
                          description: With an exact version, this build of it and
                            no other.
                          format: int32
                          minimum: 0
                          type: integer
                        components:
                          additionalProperties:
                            description: ComponentOverride changes one component for
                              this cluster.
                            properties:
                              enabled:
                                description: False leaves the component out.
                                type: boolean
                              ignoreDrift:
                                description: Fields and objects that may be changed
                                  by hand without counting as drift.
                                items:
                                  description: DriftException takes fields of some
                                    objects out of the search for drift.
                                  properties:
                                    paths:
                                      description: JSON Pointers to the fields, such
                                        as /spec/replicas. Without any, the whole
                                        object may change or go.
                                      items:
                                        pattern: ^/
                                        type: string
                                      type: array
                                    target:
                                      description: The objects that it is about. All
                                        by default.
                                      properties:
                                        annotationSelector:
                                          description: The same for the annotations.
                                          type: string
                                        group:
                                          description: A regular expression for the
                                            whole API group.
                                          type: string
                                        kind:
                                          description: A regular expression for the
                                            whole kind.
                                          type: string
                                        labelSelector:
                                          description: A selector for the labels,
                                            such as "app=web,tier!=cache".
                                          type: string
                                        name:
                                          description: A regular expression for the
                                            whole name.
                                          type: string
                                        namespace:
                                          description: A regular expression for the
                                            whole namespace.
                                          type: string
                                        version:
                                          description: A regular expression for the
                                            whole version, such as v1.
                                          type: string
                                      type: object
                                  type: object
                                type: array
                              namespace:
                                description: Another namespace for the Helm release.
                                type: string
                              nullPaths:
                                description: JSON Pointers to values that are set
                                  to null last. Unlike a null in values, they survive
                                  a patch.
                                items:
                                  pattern: ^/
                                  type: string
                                type: array
                              numberTypes:
                                additionalProperties:
                                  description: NumberType is the type that a whole
                                    number has in templates.
                                  enum:
                                  - Int64
                                  - Float64
                                  type: string
                                description: The types that whole numbers have in
                                  templates, by JSON Pointer. Int64 is what --set
                                  gives. Float64 is what Helm makes of a values file.
                                  A number without a type is a Float64 that keeps
                                  its digits where it is printed plainly.
                                type: object
                              patches:
                                description: Changes to the objects and the hooks
                                  that the chart renders, made in order. One that
                                  matches nothing is an error.
                                items:
                                  description: Patch changes rendered objects, as
                                    a patch of a kustomization does.
                                  properties:
                                    name:
                                      description: The name of the file that --patch
                                        took it from. Giving that file again replaces
                                        it.
                                      type: string
                                    patch:
                                      description: A strategic merge patch as a map,
                                        or a JSON patch as a list, or either as YAML
                                        text.
                                      x-kubernetes-preserve-unknown-fields: true
                                    target:
                                      description: The objects to change. Without
                                        it, a strategic merge patch names its object
                                        by kind and name.
                                      properties:
                                        annotationSelector:
                                          description: The same for the annotations.
                                          type: string
                                        group:
                                          description: A regular expression for the
                                            whole API group.
                                          type: string
                                        kind:
                                          description: A regular expression for the
                                            whole kind.
                                          type: string
                                        labelSelector:
                                          description: A selector for the labels,
                                            such as "app=web,tier!=cache".
                                          type: string
                                        name:
                                          description: A regular expression for the
                                            whole name.
                                          type: string
                                        namespace:
                                          description: A regular expression for the
                                            whole namespace.
                                          type: string
                                        version:
                                          description: A regular expression for the
                                            whole version, such as v1.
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
                                description: Values read from Secrets and ConfigMaps,
                                  merged in order under the inline values.
                                items:
                                  description: ValuesReference points at a YAML document
                                    of values, or at one value.
                                  properties:
                                    key:
                                      description: The key in its data. values.yaml
                                        by default.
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
                                      description: The object's namespace. The component's
                                        by default.
                                      type: string
                                    targetPath:
                                      description: A path as --set takes it, such
                                        as auth.password. With it, the key's text
                                        is that one value, exactly as it is stored.
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                              wait:
                                description: BeforeHooks (the default) waits for the
                                  objects before the chart's post-install or post-upgrade
                                  hooks run, and AfterHooks after them. Never waits
                                  only for hooks, on removal too.
                                enum:
                                - BeforeHooks
                                - AfterHooks
                                - Never
                                type: string
                            type: object
                          description: Overrides, by component name or else by release
                            name.
                          type: object
                        crdPolicy:
                          description: On removal, Retain (the default) leaves the
                            package's CRDs; Delete takes them and all their objects.
                          enum:
                          - Retain
                          - Delete
                          type: string
                        dataPolicy:
                          description: Retain keeps the package's data even on removal.
                            Delete also lets an upgrade or a rollback delete the data
                            that it no longer renders. By default only a removal deletes
                            data.
                          enum:
                          - Retain
                          - Delete
                          type: string
                        drift:
                          description: What the operator does about objects changed
                            by hand. Report by default.
                          enum:
                          - Ignore
                          - Report
                          - Correct
                          type: string
                        ignoreDependencies:
                          description: Packages and capabilities among its requirements
                            to go without.
                          items:
                            type: string
                          type: array
                        installRequirements:
                          description: Let the operator create the Packages that this
                            one requires.
                          type: boolean
                        needs:
                          description: Further requirements, each NAME[@CONSTRAINT]
                            or a capability, that must be ready first.
                          items:
                            type: string
                          type: array
                        repository:
                          description: Take the package from this Repository only.
                            A hand-written PackageSource wins all the same.
                          type: string
                        revisionHistoryLimit:
                          description: How many PackageRevisions are kept; 10 by default.
                            The last good one always is.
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
                              description: Undo a failed revision if its version is
                                rollback-safe. True by default.
                              type: boolean
                            maxAttempts:
                              description: How often the operator tries an upgrade
                                that it began by itself; 3 by default.
                              format: int32
                              minimum: 1
                              type: integer
                            mode:
                              description: Auto (the default) lets the operator take
                                a newer version inside the constraint. Manual has
                                it wait for `kubepkg approve`.
                              enum:
                              - Auto
                              - Manual
                              type: string
                            prePull:
                              description: Before an upgrade changes anything, pull
                                its new images onto the nodes that may run them.
                              type: boolean
                            replace:
                              description: Make an object anew if it cannot be changed
                                in place, and delete one that goes first if it blocks
                                its successor. Data is never replaced.
                              type: boolean
                            timeout:
                              description: How long the components have to turn ready;
                                10m by default.
                              pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                              type: string
                            window:
                              description: When the operator may begin such an upgrade.
                                At any time by default.
                              properties:
                                days:
                                  description: The days on which it opens. Every day
                                    by default.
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
                                  description: When it closes, as HH:MM. A time that
                                    is not after start is on the next day.
                                  pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                  type: string
                                start:
                                  description: When it opens, as HH:MM.
                                  pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                  type: string
                                timeZone:
                                  description: An IANA zone such as Europe/Berlin.
                                    UTC by default.
                                  type: string
                              required:
                              - end
                              - start
                              type: object
                          type: object
                        variant:
                          description: 'The variant to run. Without it: the one that
                            a requirer names, else default.'
                          type: string
                        version:
                          description: The versions that will do, such as "~1.16".
                            Empty allows any.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                type: array
              paused:
                description: Start no further cluster until this is unset. A rollback
                  goes on.
                type: boolean
              repositories:
                description: The Repositories to write, ahead of the Packages.
                items:
                  description: SetRepository is a Repository for each member.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    spec:
                      description: Its spec.
                      properties:
                        allowExpired:
                          description: How long after its expiry the index is still
                            accepted.
                          pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                          type: string
                        allowUnsigned:
                          description: With no keys given, believe whatever the server
                            says. For tests only.
                          type: boolean
                        interval:
                          description: How often the operator refreshes the index;
                            10m by default.
                          pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                          type: string
                        plainHTTPRegistries:
                          description: Registries, as host or host:port, to reach
                            without TLS.
                          items:
                            pattern: ^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:[0-9]+)?$
                            type: string
                          type: array
                        priority:
                          description: Of the repositories that carry a package, only
                            the highest is looked at. 0 by default.
                          format: int32
                          type: integer
                        publicKeys:
                          description: Ed25519 keys in PEM. One of them must have
                            signed the index, in the file at url + ".sig".
                          items:
                            type: string
                          type: array
                        secretRef:
                          description: A Secret with credentials and a CA for the
                            index and its artifacts.
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            namespace:
                              description: The Secret's namespace.
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                        trust:
                          description: Trust through a root of keys that can rotate.
                            It takes the place of publicKeys.
                          properties:
                            format:
                              description: TUF for a standard TUF repository. Empty
                                means kubepkg's chain of root/N.yaml files.
                              enum:
                              - TUF
                              type: string
                            rootKeys:
                              description: The ed25519 keys of root version 1, in
                                PEM.
                              items:
                                type: string
                              minItems: 1
                              type: array
                            rootThreshold:
                              description: How many of them must have signed that
                                root; 1 by default.
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - rootKeys
                          type: object
                        url:
                          description: 'The index''s address: https://, http:// or
                            oci://.'
                          type: string
                      required:
                      - url
                      type: object
                  required:
                  - name
                  - spec
                  type: object
                type: array
              rollout:
                description: The pace of a change. Without it all clusters get the
                  change together.
                properties:
                  canary:
                    description: The clusters that go first. The rest wait until all
                      of these are done.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  gates:
                    description: What must open, in order, before the clusters after
                      the canaries get a change.
                    items:
                      description: Gate holds a change back. It opens for one change
                        only.
                      properties:
                        approval:
                          description: Wait for `kubepkg set approve`.
                          type: object
                        job:
                          description: Run a Job on the hub, which must succeed.
                          properties:
                            namespace:
                              description: The Job's namespace on the hub.
                              type: string
                            spec:
                              description: The spec of a batch/v1 Job. Its containers
                                get KUBEPKG_SET and KUBEPKG_CHANGE in their environment.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - namespace
                          - spec
                          type: object
                        name:
                          description: What statuses call it. Its kind and place in
                            the list by default.
                          type: string
                        window:
                          description: Start clusters only at certain times of the
                            week.
                          properties:
                            days:
                              description: The days on which it opens. Every day by
                                default.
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
                              description: When it closes, as HH:MM. A time that is
                                not after start is on the next day.
                              pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                              type: string
                            start:
                              description: When it opens, as HH:MM.
                              pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                              type: string
                            timeZone:
                              description: An IANA zone such as Europe/Berlin. UTC
                                by default.
                              type: string
                          required:
                          - end
                          - start
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set one of approval, window and job
                        rule: '[has(self.approval), has(self.window), has(self.job)].exists_one(x,
                          x)'
                    maxItems: 16
                    type: array
                  maxInProgress:
                    description: The most clusters that work on the change at one
                      time. 0 sets no limit.
                    format: int32
                    minimum: 0
                    type: integer
                  pauseOnFailure:
                    description: Start no further cluster after one has failed, until
                      it recovers or the set changes. True by default.
                    type: boolean
                  soak:
                    description: How long a cluster must stay healthy before it counts
                      as done.
                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                    type: string
                type: object
            type: object
          status:
            description: PackageSetStatus is how far the current change has come.
            properties:
              change:
                description: A hash of the set's repositories, packages and overrides,
                  and of the upgrades that have come since their last edit.
                type: string
              changeGeneration:
                description: The generation of the set that brought the change. It
                  tells a change from the same one made again.
                format: int64
                type: integer
              clusters:
                description: Each selected cluster, and each that is leaving.
                items:
                  description: SetClusterStatus is a set's state on one cluster.
                  properties:
                    builds:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: The build of each package there, unless it is 0.
                      type: object
                    change:
                      description: The change that the cluster was given last.
                      type: string
                    failed:
                      description: That change failed there, and the cluster has not
                        been seen to recover.
                      type: boolean
                    healthySince:
                      description: Since when the cluster has been ready with that
                        change, if the set soaks.
                      format: date-time
                      type: string
                    message:
                      description: What is wrong, or what the cluster waits for.
                      type: string
                    name:
                      description: The Cluster's name.
                      type: string
                    notReady:
                      description: The set's packages that are not ready there.
                      items:
                        type: string
                      type: array
                    phase:
                      description: Waiting, Updating, Soaking, Done, Failed, Blocked,
                        Unreachable, Held or Leaving.
                      type: string
                    ready:
                      description: How many of the set's packages are ready there.
                      format: int32
                      type: integer
                    total:
                      description: How many packages the set has.
                      format: int32
                      type: integer
                    unsafe:
                      description: What a rollback of the set would undo there although
                        it is not rollback-safe, each as a name and a version.
                      items:
                        type: string
                      type: array
                    updated:
                      description: The cluster was given the current change.
                      type: boolean
                    versions:
                      additionalProperties:
                        type: string
                      description: The version of each package there.
                      type: object
                  required:
                  - name
                  - ready
                  - total
                  type: object
                type: array
              conditions:
                description: Ready and RolloutPaused.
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
              content:
                description: A hash of the set's repositories, packages and overrides
                  alone.
                type: string
              dropApproved:
                description: A person has agreed that every cluster leaves the set.
                type: boolean
              finished:
                description: The last two changes that every cluster in reach has
                  taken, newest first.
                items:
                  description: FinishedChange is a change that a rollback can return
                    to.
                  properties:
                    change:
                      description: Its hash.
                      type: string
                    content:
                      description: The set's repositories, packages and overrides
                        at the time.
                      x-kubernetes-preserve-unknown-fields: true
                    pins:
                      description: What it ran.
                      items:
                        description: Pin is one build of a package.
                        properties:
                          build:
                            description: The build of that version.
                            format: int32
                            type: integer
                          name:
                            description: The package.
                            type: string
                          version:
                            description: Its version.
                            type: string
                        required:
                        - name
                        - version
                        type: object
                      type: array
                  required:
                  - change
                  - content
                  type: object
                type: array
              forced:
                description: That rollback may leave versions that are not rollback-safe.
                type: boolean
              gates:
                description: The gates that the change has come to.
                items:
                  description: GateStatus is how a gate stands for the current change.
                  properties:
                    message:
                      description: What it waits for.
                      type: string
                    name:
                      description: The gate's name.
                      type: string
                    open:
                      description: The change may pass.
                      type: boolean
                  required:
                  - name
                  - open
                  type: object
                type: array
              pendingApproval:
                description: Set while the set waits for a person, who copies it to
                  the kubepkg.dev/approved annotation.
                type: string
              pins:
                description: What the first canary ran with the change, dependencies
                  included. The other clusters get just that.
                items:
                  description: Pin is one build of a package.
                  properties:
                    build:
                      description: The build of that version.
                      format: int32
                      type: integer
                    name:
                      description: The package.
                      type: string
                    version:
                      description: Its version.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
              readyClusters:
                description: How many clusters have all their packages ready.
                format: int32
                type: integer
              rejected:
                description: What a rollback has given up. It begins no change again.
                items:
                  description: Pin is one build of a package.
                  properties:
                    build:
                      description: The build of that version.
                      format: int32
                      type: integer
                    name:
                      description: The package.
                      type: string
                    version:
                      description: Its version.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
              rolledBackFrom:
                description: If the change is a rollback, the one that it gives up.
                type: string
              updatedClusters:
                description: How many clusters were given the change.
                format: int32
                type: integer
              upgrades:
                description: The newer versions and builds that began the change,
                  if no edit did.
                items:
                  description: Pin is one build of a package.
                  properties:
                    build:
                      description: The build of that version.
                      format: int32
                      type: integer
                    name:
                      description: The package.
                      type: string
                    version:
                      description: Its version.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
