version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v is how a cause is kept out of the chain on purpose.
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]
      dot-import-whitelist:
        - github.com/kubepkg/kubepkg/internal/rig/kubetest
        - github.com/kubepkg/kubepkg/internal/install/state/statetest
    depguard:
      # The arrows of docs/architecture.md. Each rule names all of our packages that a layer may import.
      rules:
        leaves:
          list-mode: lax
          files: ["**/internal/hint/**", "**/internal/atomicfile/**", "**/internal/bigyaml/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/hint
        resolve:
          list-mode: lax
          files: ["**/internal/resolve/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
            - {pkg: k8s.io, desc: the solver does no I/O and knows no Kubernetes or Helm types}
            - {pkg: sigs.k8s.io, desc: the solver does no I/O and knows no Kubernetes or Helm types}
            - {pkg: helm.sh, desc: the solver does no I/O and knows no Kubernetes or Helm types}
            - {pkg: net/http, desc: the solver does no I/O and knows no Kubernetes or Helm types}
          allow:
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/hint
        artifact:
          list-mode: lax
          files: ["**/internal/artifact/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/artifact
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
            - github.com/kubepkg/kubepkg/internal/bigyaml
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
        repo:
          list-mode: lax
          files: ["**/internal/repo/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/repo
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/artifact
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
            - github.com/kubepkg/kubepkg/internal/bigyaml
        install:
          list-mode: lax
          files: ["**/internal/install/**", "!**/backendtest/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/install
            - github.com/kubepkg/kubepkg/internal/repo
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/artifact
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
        pure:
          # These packages decide, and their tests need no cluster. Whatever is not listed is denied.
          list-mode: strict
          files:
            - "**/internal/install/release/**"
            - "**/internal/install/state/**"
            - "**/internal/install/status/*.go"
            - "**/internal/install/intent/*.go"
            - "**/internal/install/claims/*.go"
            - "**/internal/install/prune/*.go"
            - "**/internal/install/content/values/*.go"
            - "**/internal/repo/candidate/*.go"
            - "**/internal/repo/notice/*.go"
            - "**/internal/operator/schedule/*.go"
            - "!$test"
          deny:
            - {pkg: net, desc: a pure package does no I/O}
            - {pkg: os, desc: a pure package does no I/O}
          allow:
            - $gostd
            - net/url
            - k8s.io/apimachinery/
            - k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1$
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/repo/candidate
            - github.com/kubepkg/kubepkg/internal/repo/notice
            - github.com/kubepkg/kubepkg/internal/install/release
            - github.com/kubepkg/kubepkg/internal/install/state
            - github.com/kubepkg/kubepkg/internal/install/status
            - github.com/kubepkg/kubepkg/internal/install/intent
            - github.com/kubepkg/kubepkg/internal/install/content/values$
        reading-stages:
          list-mode: lax
          files:
            - "**/internal/install/observe/**"
            - "**/internal/install/content/**"
            - "**/internal/install/inventory/**"
            - "**/internal/install/replace/**"
            - "**/internal/install/plan/**"
            - "**/internal/install/adopt/**"
            - "**/internal/install/inspect/**"
            - "**/internal/install/diagnosis/**"
            - "!$test"
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/install/commit, desc: a stage that reads does not import one that writes}
            - {pkg: github.com/kubepkg/kubepkg/internal/install/journal, desc: a stage that reads does not import one that writes}
            - {pkg: github.com/kubepkg/kubepkg/internal/install/apply, desc: a stage that reads does not import one that writes}
            - {pkg: github.com/kubepkg/kubepkg/internal/install/gate, desc: a stage that reads does not import one that writes}
            - {pkg: github.com/kubepkg/kubepkg/internal/install/handover, desc: a stage that reads does not import one that writes}
        above-install:
          list-mode: lax
          files: ["**/internal/build/**", "**/internal/bundle/**", "**/internal/sbom/**", "**/internal/scan/**", "**/internal/render/**", "**/internal/platform/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/build
            - github.com/kubepkg/kubepkg/internal/bundle
            - github.com/kubepkg/kubepkg/internal/sbom
            - github.com/kubepkg/kubepkg/internal/render
            - github.com/kubepkg/kubepkg/internal/platform
            - github.com/kubepkg/kubepkg/internal/install
            - github.com/kubepkg/kubepkg/internal/repo
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/artifact
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
        operator:
          list-mode: lax
          files: ["**/internal/operator/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/operator
            - github.com/kubepkg/kubepkg/internal/version
            - github.com/kubepkg/kubepkg/internal/install
            - github.com/kubepkg/kubepkg/internal/repo
            - github.com/kubepkg/kubepkg/internal/resolve
            - github.com/kubepkg/kubepkg/internal/artifact
            - github.com/kubepkg/kubepkg/internal/api
            - github.com/kubepkg/kubepkg/internal/hint
            - github.com/kubepkg/kubepkg/internal/atomicfile
        main:
          list-mode: lax
          files: ["**/cmd/kubepkg/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/, desc: see docs/architecture.md}
          allow:
            - github.com/kubepkg/kubepkg/internal/cli
        no-rig:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/kubepkg/kubepkg/internal/rig, desc: the rigs are for tests}
        helm:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/install/content/chart/*.go" # loads charts
            - "!**/internal/install/content/helmchart/*.go" # renders them for a cluster
            - "!**/internal/build/inspect/*.go" # renders them without one
            - "!**/internal/install/content/sandbox/*.go" # runs their templates
            - "!**/internal/install/backend/helm/*.go" # stores releases
          deny:
            - {pkg: helm.sh, desc: "only the packages that load or render a chart or store a release may import Helm, so that a move to Helm 4 stays small"}
          allow:
            # artifact asks it where Helm keeps its logins, and lies below all of those packages.
            - helm.sh/helm/v3/pkg/helmpath
  exclusions:
    presets: [std-error-handling, common-false-positives]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
