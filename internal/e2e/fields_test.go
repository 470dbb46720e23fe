//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestARevisionRecordsWhatWasApplied(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true, Components: []fixture.Component{
		{Name: "web", Install: api.Install{ReleaseName: "front", DependsOn: []string{"db"}, Privileged: true}}, {Name: "db"},
	}})
	w.OK("install", "app", "--yes", "--set", "web:size=3")
	var revision api.PackageRevision
	w.Must(json.Unmarshal([]byte(w.Object("PackageRevision", "app-1").Field()), &revision))
	spec, charts := revision.Spec, revision.Spec.Snapshot.Source.Variants[0].Components
	kubetest.Is(t, []any{spec.Package, spec.Revision, spec.Version, spec.Variant, spec.RollbackSafe, spec.Backend}, "[app 1 1.0.0 default true helm]")
	want, err := json.Marshal([]api.RevisionComponent{
		{Name: "db", ReleaseName: "db", Namespace: w.ID, ChartDigest: charts[1].Chart.Digest, ValuesDigest: api.Digest([]byte("{}"))},
		{Name: "web", ReleaseName: "front", Namespace: w.ID, ChartDigest: charts[0].Chart.Digest, ValuesDigest: api.Digest([]byte(`{"size":3}`)), DependsOn: []string{"db"}},
	})
	w.Must(err)
	got, err := json.Marshal(spec.Components)
	w.Must(err)
	kubetest.Is(t, string(got), string(want))
	kubetest.Is(t, revision.Status.Components, "[{db 1} {web 1}]")
	kubetest.Is(t, spec.Snapshot.SourceAnnotations[api.AnnotationSpecDigest], w.Object("PackageSource", "app").Field("metadata", "annotations", api.AnnotationSpecDigest))
	w.Object("v1 Secret", "sh.helm.release.v1.front.v1").Has("true", "metadata", "labels", w.Group+"/privileged")
	w.Object("Package", "app").Has(`[{"phase":"Applied","revision":1,"rollbackSafe":true,"version":"1.0.0"}]`, "status", "history")
}

func TestTheOperatorFillsInEveryStatus(t *testing.T) {
	w := world.New(t)
	broken := charted("broken", "1.0.0", map[string]string{"templates/job.yaml": kubetest.Job("broken", "", kubetest.Failing)})
	owner := charted("owner", "1.0.0", map[string]string{"templates/crd.yaml": kubetest.WidgetCRD("")})
	rival := fixture.Package{Name: "rival", CRDs: []string{widgetsName}}
	w.Offer(fixture.Package{Name: "app"}, broken, owner, rival)
	w.OK("install", "owner", "--yes")
	w.OK("cluster", "add", "self", "--kubeconfig", w.Kubeconfig)
	runOperator(w, "--retry-backoff", "1h", "--retry-backoff-max", "1h")
	const set = "---\n{apiVersion: %GROUP%/v1, kind: PackageSet, metadata: {name: NAME}, spec: {packages: [{name: app}], clusterSelector: {matchLabels: {LABELS}}}}\n"
	w.Apply(packageManifest("broken", "") + packageManifest("absent", "") + packageManifest("rival", "") +
		strings.NewReplacer("NAME", "all", "LABELS", "").Replace(set) + strings.NewReplacer("NAME", "none", "LABELS", "env: none").Replace(set))

	becomes(w, "absent", api.ReasonSourceNotFound)
	becomes(w, "rival", api.ReasonCRDOwnershipConflict)
	failed := becomes(w, "broken", api.ReasonUpgradeFailed)
	failed.Await("1", "status", "retry", "attempts")
	failed.AwaitField("status", "retry", "nextAttempt")

	member := w.Object("Cluster", "self")
	member.Await(api.ReasonReachable, "status", "conditions", "Ready", "reason")
	kubetest.Says(t, member.Field("status", "kubernetesVersion"), "v1.")
	w.Object("PackageSet", "none").Await(api.ReasonNoClusters, "status", "conditions", "Ready", "reason")
	all := w.Object("PackageSet", "all")
	all.Await(api.ReasonAllReady, "status", "conditions", "Ready", "reason")
	all.Has("1", "status", "readyClusters")
	all.Has("1", "status", "updatedClusters")
	for field, want := range map[string]string{"name": "self", "ready": "1", "total": "1", "updated": "true", "versions": `{"app":"1.0.0"}`} {
		all.Has(want, "status", "clusters", "0", field)
	}
	w.Object("Package", "app").Has(all.Field("status", "change"), "metadata", "annotations", api.AnnotationPackageSetChange)

	repository := w.Object("Repository", "main")
	digest := api.Digest([]byte(w.Read("site/index.yaml")))
	repository.Await(digest, "status", "indexDigest")
	repository.Has("4", "status", "packages")
	kubetest.Says(t, w.Read("site/index.yaml"), `generated: "`+repository.Field("status", "indexGenerated")+`"`)
	repository.AwaitField("status", "lastFetched")
	w.Must(os.Remove(w.Path("site/index.yaml")))
	refreshOften(w)
	repository.Await(api.ReasonFetchFailed, "status", "conditions", "Ready", "reason")
	repository.Has(digest, "status", "indexDigest")
}
