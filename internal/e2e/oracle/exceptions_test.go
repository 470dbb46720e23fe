package oracle

// exception is one way in which kubepkg differs from Helm on purpose. Each of its functions says both when it
// applies and what kubepkg must have done.
type exception struct {
	// row is the first cell of its row in the manual.
	row string
	// prepares is asked once kubepkg has run. It changes Helm's command or side so that Helm should do the same.
	prepares func(*turn) bool
	// excuses covers one difference between the objects.
	excuses func(*turn, difference) bool
	// explains covers a step that has another outcome. Helm's side then gets kubepkg's objects and history.
	explains func(*turn) bool
	// discards has the excused objects deleted on kubepkg's side, where otherwise Helm's would get them too.
	discards bool
	// heldBy names the test of a difference that no generated history reaches.
	heldBy string
}

var exceptions = []exception{
	{row: "The same chart and values again", prepares: writesNothingAgain},
	{row: "An object that the server would refuse", explains: refusesBeforeAnyWrite},
	{row: "A killed run, or a rollback whose hook fails", explains: failsWhereHelmStaysPending},
	{row: "Retrying a failed first install", prepares: retriesAsInstall, excuses: countsRetries},
	{row: "An install that finds its Secret in place", explains: keepsPassword},
	{row: "A rollback to an object that exists outside the newest revision", explains: takesBackInRollback},
	{row: "A rollback of an object that cannot be changed back", explains: leavesWhatCannotGoBack},
	{row: "A finished Job of the release", prepares: replacesFinishedJobs, explains: replacesJobItMade},
	{row: "A pod that crashes", explains: failsOverCrashingPod},
	{row: "A broken pod of an outdated revision", excuses: isBrokenPod, explains: replacesBrokenPod},
	{row: "Data that an upgrade or a rollback no longer renders", excuses: leavesData, discards: true},
	{row: "Data that a failed upgrade does not render", excuses: keepsDataOfFailedUpgrade},
	{row: "`helm.sh/resource-policy: keep` in only the chart or only the cluster", excuses: keepsWhatEitherAsks},
	{row: "A claim that has grown", explains: keepsClaimSize},
	{row: "An object that has lost Helm's annotations, and that the release gives up", excuses: leavesUnmarked},
	{row: "An object that a release takes over", excuses: notesTakeover},

	{row: "A hook that exists and has no `before-hook-creation` policy", prepares: replacesFinishedHooks, explains: acceptsHookInPlace},
	{row: "A hook that becomes an ordinary object", prepares: takesOverHooks, excuses: dropsFieldsOfHook},
	{row: "An object that becomes a hook", excuses: leavesWhatBecameAHook},
	{row: "A hook whose claim exists already", excuses: leavesHookClaim},
	{row: "A hook whose object is someone else's", explains: refusesForeignHook},
	{row: "A delete hook that fails", explains: staysRemovable},

	{row: "A list whose entries share a key", excuses: keepsRepeatedKeys, explains: patchesRepeatedKeys},
	{row: "Replicas that an autoscaler has set", excuses: keepsReplicas},
	{row: "A custom resource's list that the chart changes", excuses: keepsFieldsInEntries},
	{row: "A blank `caBundle`, a blank key of a Secret or ConfigMap, an aggregated role's rules", excuses: keepsFilledBlank},
	{row: "A Secret or ConfigMap whose `data` is no longer rendered", excuses: keepsOthersKeys},
	{row: "Whole numbers from a million up in your values file", excuses: keepsDigits},
	{row: "A whole number that `--set` gave a release before its adoption", explains: takesAdoptedNumbersForFloats},
	{row: "The change after a failed revision", excuses: countsFailedRevisions, explains: mendsFailedRevision},
	{row: "What a failed revision never wrote to an object", excuses: leavesWhatNeverChanged},

	{row: "The timeout passes while the cluster is unreachable", heldBy: "TestAnOutageFailsNoRevision"},
	{row: "Secrets, ConfigMaps and Services with no other kind between them", heldBy: "TestBatches"},
	{row: "A recorded API that the cluster no longer serves", heldBy: "TestScenarioRemovedAPI"},
	{row: "History", heldBy: "TestPrunable"},
	{row: "Jobs and custom resources", heldBy: "TestScenarioCustomHealth"},
	{row: "A LoadBalancer without an address", heldBy: "TestWhatNeverTurnsReadyByItselfIsNotWaitedFor"},
	{row: "A claim that waits for its first consumer", heldBy: "TestAClaimThatWaitsForItsFirstConsumerIsReady"},
	{row: "A CRD in `templates/`", heldBy: "TestOnlyWhatIsStillTheReleasesIsDeleted"},
	{row: "An object that another release has taken", heldBy: "TestOnlyWhatIsStillTheReleasesIsDeleted"},
	{row: "An operator and its resources in one chart", heldBy: "TestCustomResourcesGoBeforeTheirOperator"},
	{row: "A hook that is deleted before it has ended", heldBy: "TestAJobThatHasVanishedCountsOnlyIfItSucceeded"},
	{row: "A finished hook whose pod has mounted a claim that is deleted", heldBy: "TestAFinishedHookDoesNotHoldAClaim"},
	{row: "Later documents of a values file, or of a chart's `values.yaml`", heldBy: "TestDefaultsOfSeveralDocumentsMerge"},
	{row: "A values file whose first line is indented further than the rest", heldBy: "TestMistakesInAChartAndItsValuesAreNamed"},
	{row: "`mustToYaml` and `mustToToml`", heldBy: "TestChartsWrittenForHelm4"},
	{row: "A chart with `apiVersion: v3`", heldBy: "TestChartsOfAPIVersion3AreRefusedByName"},
	{row: "`kubeVersion: \">=1.30.0\"` on `v1.34.3-eks-7f9249a`", heldBy: "TestAVendorsSuffixIsNoPrerelease"},
	{row: "An object that a chart renders twice", heldBy: "TestManifestsThatHelmTakes"},
	{row: "A schema's `$ref` to a URL or a file", heldBy: "TestASchemaFetchesNothing"},
	{row: "`lookup` of a kind that is not served", heldBy: "TestTemplatesSeeTheClusterAsItWillBe"},
}
