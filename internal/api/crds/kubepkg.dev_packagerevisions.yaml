---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: packagerevisions.kubepkg.dev
spec:
  group: kubepkg.dev
  names:
    kind: PackageRevision
    listKind: PackageRevisionList
    plural: packagerevisions
    shortNames:
    - pkgrev
    singular: packagerevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.package
      name: Package
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: PackageRevision records one attempt to bring a package to a state.
          Its spec never changes.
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
            description: PackageRevisionSpec is the state that a revision aims at.
            properties:
              backend:
                description: The backend that applied it. No other will touch the
                  package.
                type: string
              components:
                description: The releases, each after those it depends on. Hooks are
                  left out.
                items:
                  description: RevisionComponent is one release of a revision.
                  properties:
                    chartDigest:
                      description: The hash of the chart that was fetched.
                      type: string
                    dependsOn:
                      description: The components that it waited for.
                      items:
                        type: string
                      type: array
                    name:
                      description: The component's name.
                      type: string
                    namespace:
                      description: The release's namespace.
                      type: string
                    releaseName:
                      description: The release's name.
                      type: string
                    valuesDigest:
                      description: The hash of the passed and the inline values.
                      type: string
                  required:
                  - name
                  - namespace
                  - releaseName
                  type: object
                type: array
              package:
                description: The package's name.
                type: string
              restoredFrom:
                description: For a rollback, the revision that it brings back.
                format: int64
                type: integer
              revision:
                description: The revision's number, from 1.
                format: int64
                type: integer
              rollbackSafe:
                description: The version's rollback.safe.
                type: boolean
              snapshot:
                description: What it was made from, so that it needs no repository
                  later.
                properties:
                  package:
                    description: The Package's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  passed:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: The values that requirers passed, by component.
                    type: object
                  repository:
                    description: The repository that the source came from; empty if
                      it was written by hand.
                    type: string
                  source:
                    description: The PackageSource's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  sourceAnnotations:
                    additionalProperties:
                      type: string
                    description: The source's kubepkg.dev annotations.
                    type: object
                required:
                - package
                - source
                type: object
              variant:
                description: The package's variant.
                type: string
              version:
                description: The package's version.
                type: string
            required:
            - package
            - revision
            type: object
            x-kubernetes-validations:
            - message: a revision's spec is immutable
              rule: self == oldSelf
          status:
            description: PackageRevisionStatus is what became of a revision.
            properties:
              components:
                description: Where each release stood when the revision ended.
                items:
                  description: ComponentStatus ties a component to its backend's history.
                  properties:
                    backendRevision:
                      description: The Helm revision that a rollback returns to.
                      type: integer
                    name:
                      description: The component's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              message:
                description: Why it failed, or what it restored.
                type: string
              phase:
                description: Applying, then Applied or Failed. An Applied revision
                  is Superseded by the next.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
