package api

// Labels, annotations and finalizers keep the kubepkg.dev prefix in every API group.
const (
	// FinalizerCleanup keeps a Package until its releases are uninstalled.
	FinalizerCleanup = "kubepkg.dev/cleanup"
	// AnnotationRollbackTo asks for a rollback to the revision with this number.
	AnnotationRollbackTo = "kubepkg.dev/rollback-to"
	// AnnotationRetry forces a new revision whenever its value changes.
	AnnotationRetry = "kubepkg.dev/retry"
	// AnnotationAdopt lets the next revision take over existing releases and objects.
	AnnotationAdopt = "kubepkg.dev/adopt"
	// AnnotationDependency marks a Package that is only there because another requires it.
	AnnotationDependency = "kubepkg.dev/dependency"
	// AnnotationAllowDowngrade lets the operator go back to this version from one that is not rollback-safe.
	AnnotationAllowDowngrade = "kubepkg.dev/allow-downgrade"
	// AnnotationApplied names a Package's last good revision, in case that is deleted.
	AnnotationApplied = "kubepkg.dev/applied"
	// AnnotationSettings repeats the cluster's settings on a Package, in case their ConfigMap is deleted.
	AnnotationSettings = "kubepkg.dev/settings"
	// AnnotationHold keeps a Package at one version; its value is a Hold.
	AnnotationHold = "kubepkg.dev/hold"
	// AnnotationHeld, if true, keeps a Package at its version whatever its spec says, until a person takes it away.
	AnnotationHeld = "kubepkg.dev/held"
	// AnnotationAutoUpgrade notes the upgrade that the operator has begun by itself; its value is an AutoUpgrade.
	AnnotationAutoUpgrade = "kubepkg.dev/auto-upgrade"
	// AnnotationRequest asks the operator to try at once and to answer in status.handledRequest; its value is a Request.
	AnnotationRequest = "kubepkg.dev/request"
	// AnnotationRemoval says how a Package is removed once it is deleted; its value is a Disposal.
	AnnotationRemoval = "kubepkg.dev/removal"
	// AnnotationNoHooks, if true on a Package that is deleted, removes it without its charts' hooks.
	AnnotationNoHooks = "kubepkg.dev/remove-without-hooks"
	// AnnotationEnvironment names the environment of the platform file that a Package was made from.
	AnnotationEnvironment = "kubepkg.dev/environment"
	// LabelOwner names the `apply --owner` that made an object.
	LabelOwner = "kubepkg.dev/owner"

	// LabelRepository names where a PackageSource came from. Without it the source is hand-written.
	LabelRepository = "kubepkg.dev/repository"
	// AnnotationOrigin is the location of the --repo, the --bundle or the chart that a PackageSource came from.
	AnnotationOrigin = "kubepkg.dev/origin"
	// AnnotationOwnChart marks a PackageSource that was made of a chart which a user named; its value is a ChartTrust.
	AnnotationOwnChart = "kubepkg.dev/own-chart"
	// AnnotationPassedOver names the newest version that the CLI saw and did not take. The operator waits for a newer one.
	AnnotationPassedOver = "kubepkg.dev/passed-over"
	// AnnotationUnsigned marks a PackageSource whose repository nobody signed.
	AnnotationUnsigned = "kubepkg.dev/unsigned"
	// AnnotationPlainHTTP lists the registries that a PackageSource's origin reaches without TLS.
	AnnotationPlainHTTP = "kubepkg.dev/plain-http-registries"
	// AnnotationSpecDigest is the digest that the index gave a PackageSource's spec.
	AnnotationSpecDigest = "kubepkg.dev/spec-digest"
	// AnnotationSkipPlatformValues keeps the platform Secret from a PackageSource's charts.
	AnnotationSkipPlatformValues = "kubepkg.dev/skip-platform-values"
	// AnnotationDescription and AnnotationHome describe a PackageSource in an index.
	AnnotationDescription = "kubepkg.dev/description"
	AnnotationHome        = "kubepkg.dev/home"
	// AnnotationReleaseNotes and AnnotationUpgradeFrom become the notes and the upgradeFrom of a PackageSource's entry in an index.
	AnnotationReleaseNotes = "kubepkg.dev/release-notes"
	AnnotationUpgradeFrom  = "kubepkg.dev/upgrade-from"
	// AnnotationSignatures holds a PackageSource's delegated signatures as a JSON list.
	AnnotationSignatures = "kubepkg.dev/signatures"

	// LabelPackage names the package of a revision or a release.
	LabelPackage = "kubepkg.dev/package"
	// AnnotationDesiredDigest is the DesiredDigest that a revision answers.
	AnnotationDesiredDigest = "kubepkg.dev/desired-digest"
	// AnnotationOutcome repeats a revision's status, which a backup does not keep.
	AnnotationOutcome = "kubepkg.dev/outcome"
	// AnnotationRebuilt marks a revision that was made anew after it had been deleted.
	AnnotationRebuilt = "kubepkg.dev/rebuilt"
	// AnnotationAttempt counts the tries at one desired digest, from 1.
	AnnotationAttempt = "kubepkg.dev/attempt"
	// AnnotationFailedAt is when a revision failed.
	AnnotationFailedAt = "kubepkg.dev/failed-at"
	// AnnotationHooksDone says that a revision's PreUpgrade hooks have succeeded.
	AnnotationHooksDone = "kubepkg.dev/hooks-done"
	// AnnotationLeftovers lists, on a revision, the objects that the package has left in place.
	AnnotationLeftovers = "kubepkg.dev/leftovers"
	// AnnotationRollbackRequested marks a revision that a person's rollback made.
	AnnotationRollbackRequested = "kubepkg.dev/rollback-requested"
	// AnnotationImageMirror is the mirror that a revision's images were rewritten to.
	AnnotationImageMirror = "kubepkg.dev/image-mirror"

	// AnnotationValuesFiles lists a component's values files on a Flux HelmRelease.
	AnnotationValuesFiles = "kubepkg.dev/values-files"

	// AnnotationOwnedBy names the package that owns a CRD.
	AnnotationOwnedBy = "kubepkg.dev/owned-by"
	// AnnotationSchema numbers the schema of kubepkg's own CRDs.
	AnnotationSchema = "kubepkg.dev/schema"
	// AnnotationPodSecurity says that kubepkg set a namespace's pod security label.
	AnnotationPodSecurity = "kubepkg.dev/pod-security"

	// LabelImagePolicy is a namespace's image policy: warn, enforce or off.
	LabelImagePolicy = "kubepkg.dev/image-policy"
	// AnnotationImagePolicyBy names the API group whose operator has set that label.
	AnnotationImagePolicyBy = "kubepkg.dev/image-policy-by"
	// LabelPullSecretOf names the API group that keeps a Secret as a copy of its image pull Secret.
	LabelPullSecretOf = "kubepkg.dev/pull-secret-of"
	// LabelPrePull names the package whose images a pod pulls.
	LabelPrePull = "kubepkg.dev/pre-pull"

	// FinalizerPackageSet keeps a PackageSet until its members are cleaned.
	FinalizerPackageSet = "kubepkg.dev/package-set-cleanup"
	// LabelPackageSet names the set that wrote an object to a member.
	LabelPackageSet = "kubepkg.dev/package-set"
	// AnnotationPackageSetChange is the set's change that wrote an object to a member.
	AnnotationPackageSetChange = "kubepkg.dev/package-set-change"
	// AnnotationPackageSetPins has the versions that a set gives a Package and its dependencies; its value is a Pins.
	AnnotationPackageSetPins = "kubepkg.dev/package-set-pins"
	// AnnotationSetRollback asks the hub to return a set to its last finished change; its value is a SetRollback.
	AnnotationSetRollback = "kubepkg.dev/set-rollback"
)

// Condition types.
const (
	ConditionReady         = "Ready"
	ConditionHealthy       = "Healthy"
	ConditionAdvisory      = "Advisory"
	ConditionDelayed       = "Delayed"
	ConditionDrifted       = "Drifted"
	ConditionDiagnosed     = "Diagnosed"
	ConditionHeldBack      = "HeldBack"
	ConditionRolloutPaused = "RolloutPaused"
)

// Reasons of a Package's Ready condition.
const (
	ReasonSucceeded               = "ReconciliationSucceeded"
	ReasonRolledBack              = "RolledBack"
	ReasonProgressing             = "Progressing"
	ReasonSourceNotFound          = "PackageSourceNotFound"
	ReasonVariantNotFound         = "VariantNotFound"
	ReasonVersionMismatch         = "VersionMismatch"
	ReasonVersionNotAvailable     = "VersionNotAvailable"
	ReasonRequirementsNotMet      = "RequirementsNotMet"
	ReasonConflictingRequirements = "ConflictingRequirements"
	ReasonConflict                = "Conflict"
	ReasonCRDOwnershipConflict    = "CRDOwnershipConflict"
	ReasonInvalidConfiguration    = "InvalidConfiguration"
	ReasonNoUpgradePath           = "NoUpgradePath"
	ReasonPrePullFailed           = "PrePullFailed"
	ReasonUpgradeFailed           = "UpgradeFailed"
	ReasonUpgradeRolledBack       = "UpgradeRolledBack"
	ReasonRollbackFailed          = "RollbackFailed"
	ReasonDowngradeHeldBack       = "DowngradeHeldBack"
	ReasonReleaseMissing          = "ReleaseMissing"
	ReasonReleaseChanged          = "ReleaseChanged"
	ReasonTerminating             = "Terminating"
)

// Reasons of a Package's other conditions. HeldBack also has ReasonConflictingRequirements and ReasonAwaitingApproval.
const (
	ReasonObjectsHealthy   = "ObjectsHealthy"
	ReasonObjectsUnhealthy = "ObjectsUnhealthy"

	ReasonOutsideWindow     = "OutsideWindow"
	ReasonAttemptsExhausted = "AttemptsExhausted"
	ReasonNotInMirror       = "NotInMirror"
	ReasonStepping          = "Stepping"
	ReasonAwaitingRollout   = "AwaitingRollout"

	ReasonWithdrawn  = "Withdrawn"
	ReasonAffected   = "Affected"
	ReasonDeprecated = "Deprecated"

	ReasonPreparing  = "Preparing"
	ReasonPassFailed = "PassFailed"
)

// Reasons of the other kinds' conditions.
const (
	ReasonValid = "Valid"

	ReasonIndexLoaded  = "IndexLoaded"
	ReasonFetchFailed  = "FetchFailed"
	ReasonInvalidIndex = "InvalidIndex"
	ReasonIndexRefused = "IndexRefused"

	ReasonReachable   = "Reachable"
	ReasonUnreachable = "Unreachable"

	ReasonAllReady      = "AllReady"
	ReasonNoClusters    = "NoClusters"
	ReasonClusterFailed = "ClusterFailed"
	ReasonRolling       = "Rolling"
)

// KubernetesMinor is the minor version of the Kubernetes libraries that kubepkg is built with.
const KubernetesMinor = 37

// AnnotationApproved gives a PackageSet the approval that its status.pendingApproval asks for. On a Package it names
// the version that the operator may upgrade to.
const AnnotationApproved = "kubepkg.dev/approved"

// Reasons of a PackageSet's RolloutPaused condition, besides ReasonClusterFailed and ReasonRolling.
const (
	ReasonPaused            = "Paused"
	ReasonNoCanary          = "NoCanary"
	ReasonCanaryUnreachable = "CanaryUnreachable"
	ReasonGateClosed        = "GateClosed"
	ReasonAwaitingApproval  = "AwaitingApproval"
)
