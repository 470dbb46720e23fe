---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: repositories.kubepkg.dev
spec:
  group: kubepkg.dev
  names:
    kind: Repository
    listKind: RepositoryList
    plural: repositories
    shortNames:
    - pkgrepo
    singular: repository
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.packages
      name: Packages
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
        description: Repository is an index that the cluster takes packages from.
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
            description: RepositorySpec locates an index and says how it is trusted.
            properties:
              allowExpired:
                description: How long after its expiry the index is still accepted.
                pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                type: string
              allowUnsigned:
                description: With no keys given, believe whatever the server says.
                  For tests only.
                type: boolean
              interval:
                description: How often the operator refreshes the index; 10m by default.
                pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                type: string
              plainHTTPRegistries:
                description: Registries, as host or host:port, to reach without TLS.
                items:
                  pattern: ^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:[0-9]+)?$
                  type: string
                type: array
              priority:
                description: Of the repositories that carry a package, only the highest
                  is looked at. 0 by default.
                format: int32
                type: integer
              publicKeys:
                description: Ed25519 keys in PEM. One of them must have signed the
                  index, in the file at url + ".sig".
                items:
                  type: string
                type: array
              secretRef:
                description: A Secret with credentials and a CA for the index and
                  its artifacts.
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
                description: Trust through a root of keys that can rotate. It takes
                  the place of publicKeys.
                properties:
                  format:
                    description: TUF for a standard TUF repository. Empty means kubepkg's
                      chain of root/N.yaml files.
                    enum:
                    - TUF
                    type: string
                  rootKeys:
                    description: The ed25519 keys of root version 1, in PEM.
                    items:
                      type: string
                    minItems: 1
                    type: array
                  rootThreshold:
                    description: How many of them must have signed that root; 1 by
                      default.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - rootKeys
                type: object
              url:
                description: 'The index''s address: https://, http:// or oci://.'
                type: string
            required:
            - url
            type: object
          status:
            description: RepositoryStatus is the cluster's memory of what it accepted
              last.
            properties:
              conditions:
                description: Ready says whether the last refresh succeeded.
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
              expires:
                additionalProperties:
                  format: date-time
                  type: string
                description: 'When the accepted metadata expires, by role: index,
                  root, timestamp, snapshot or targets.'
                type: object
              indexDigest:
                description: The hash of the accepted index.
                type: string
              indexGenerated:
                description: When the accepted index was made. No older one is taken.
                format: date-time
                type: string
              lastFetched:
                description: When a refresh last succeeded.
                format: date-time
                type: string
              packages:
                description: How many packages the index has.
                format: int32
                type: integer
              rootDigest:
                description: The accepted root's hash. No other root with its version
                  is taken.
                type: string
              rootVersion:
                description: The accepted root's version. No lower one is taken.
                format: int64
                type: integer
              tuf:
                description: The versions of the accepted TUF metadata. No lower ones
                  are taken.
                properties:
                  snapshot:
                    description: The version of snapshot.json.
                    format: int64
                    type: integer
                  targets:
                    description: The version of targets.json.
                    format: int64
                    type: integer
                  timestamp:
                    description: The version of timestamp.json.
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
