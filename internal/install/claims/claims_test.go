package claims_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

const widgets = "widgets.example.com"

// reader is what a cluster has besides its State.
type reader struct {
	releases map[release.Ref]*release.Release
	owners   map[string]release.CRDOwner
}

func (r reader) Release(_ context.Context, ref release.Ref) (*release.Release, error) {
	return r.releases[ref], nil
}

func (r reader) CRDOwners(context.Context) (map[string]release.CRDOwner, error) { return r.owners, nil }

// ref is the release of a package from statetest.
func ref(name string) release.Ref { return release.Ref{Namespace: name, Name: name} }

func newObject(apiVersion, kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}}
}

func role(name string) *unstructured.Unstructured {
	return newObject("rbac.authorization.k8s.io/v1", "ClusterRole", name)
}

func namespace(name string) *unstructured.Unstructured { return newObject("v1", "Namespace", name) }

func widgetsCRD() *unstructured.Unstructured {
	return newObject("apiextensions.k8s.io/v1", "CustomResourceDefinition", widgets)
}

func annotated(obj *unstructured.Unstructured, annotations map[string]string) *unstructured.Unstructured {
	obj.SetAnnotations(annotations)
	return obj
}

func heldBy(holder release.Ref, obj *unstructured.Unstructured) *unstructured.Unstructured {
	return annotated(obj, map[string]string{release.AnnotationReleaseName: holder.Name, release.AnnotationReleaseNamespace: holder.Namespace})
}

func listsWidgets(s *api.PackageSource) { s.Spec.CRDs = []string{widgets} }

// world is a cluster, and the changes of a plan for it.
type world struct {
	installed         []*History
	reader            reader
	planned, inFlight []claims.Claimant
}

func newWorld() *world {
	return &world{reader: reader{map[release.Ref]*release.Release{}, map[string]release.CRDOwner{}}}
}

// has installs a package whose release has objects.
func (w *world) has(source *api.PackageSource, objects ...*unstructured.Unstructured) *world {
	history := Installed(source)
	w.installed = append(w.installed, history)
	w.reader.releases[history.Releases[0].Ref] = &release.Release{Summary: history.Releases[0], Objects: objects}
	return w
}

// foreign adds a Helm release that is not kubepkg's.
func (w *world) foreign(at release.Ref) *world {
	w.reader.releases[at] = &release.Release{Summary: release.Summary{Ref: at, Status: release.Deployed}}
	return w
}

func (w *world) widgetsOwnedBy(group, pkg string) *world {
	w.reader.owners[widgets] = release.CRDOwner{Group: group, Package: pkg}
	return w
}

// applies plans a source whose first component renders objects.
func (w *world) applies(source *api.PackageSource, objects ...*unstructured.Unstructured) *world {
	next := &intent.Intent{
		Package: source.Name, Op: intent.Apply, Record: State(w.installed...).Record(source.Name),
		Target: &intent.Target{Package: Declared(source.Name).Package, Source: source},
	}
	spec := release.SpecsOf(source.Name, &source.Spec, &api.PackageSpec{}, source.Spec.Variant(""))[0]
	rel := claims.Release{Ref: spec.Ref, Component: spec.Component.Name, Privileged: spec.Component.Install.Privileged, Rendered: &release.Rendered{Objects: objects}}
	if current := w.reader.releases[spec.Ref]; current != nil {
		rel.Current = &current.Summary
	}
	w.planned = append(w.planned, claims.Claimant{Intent: next, Applies: true, Releases: []claims.Release{rel}, Drops: claims.DropsOf(next, []release.Ref{spec.Ref})})
	return w
}

// adopting lets the last change take over what is in its way.
func (w *world) adopting() *world {
	Annotated(api.AnnotationAdopt, "true")(w.planned[len(w.planned)-1].Intent.Target.Package)
	return w
}

// started makes the changes so far those of an earlier plan.
func (w *world) started() *world {
	w.inFlight, w.planned = w.planned, nil
	return w
}

func (w *world) removes(name string) *world {
	next := &intent.Intent{Package: name, Op: intent.Remove, Record: State(w.installed...).Record(name)}
	w.planned = append(w.planned, claims.Claimant{Intent: next, Drops: claims.DropsOf(next, nil)})
	return w
}

func (w *world) build(t *testing.T) (*claims.Ledger, []claims.Finding) {
	return claims.Build(t.Context(), claims.Input{State: State(w.installed...), Group: api.DefaultGroup, InFlight: w.inFlight, Planned: w.planned, Reader: w.reader})
}

var (
	shop = Source("shop", "1.0.0")
	blog = Source("blog", "1.0.0")
	// squatter has the release that shop has.
	squatter = Source("squatter", "1.0.0", Components(Component("shop", "shop")))
)

func TestBuild(t *testing.T) {
	owner, heir := Source("shop", "1.0.0", listsWidgets), Source("blog", "1.0.0", listsWidgets)
	for _, c := range []struct {
		name  string
		world *world
		want  []string
	}{
		{"separate objects", newWorld().applies(shop, role("a")).applies(blog, role("b")), nil},
		{"generated names", newWorld().applies(shop, role("")).applies(blog, role("")), nil},
		{"the later of two with one object", newWorld().applies(shop, role("a")).applies(blog, role("a")), []string{"blog Conflict: both shop and blog have ClusterRole a"}},
		{"an object in flight", newWorld().applies(shop, role("a")).started().applies(blog, role("a")), []string{"blog Conflict: both shop and blog have ClusterRole a"}},
		{"the later of two with one release", newWorld().has(shop).applies(shop).applies(squatter), []string{"squatter Conflict: both shop and squatter claim the release shop/shop"}},
		{
			"the release of a package outside the plan", newWorld().has(shop).applies(squatter),
			[]string{"squatter Conflict: both shop and squatter claim the release shop/shop", "squatter is refused shop"},
		},
		{"a release is handed over, not uninstalled", newWorld().has(shop).removes("shop").applies(squatter), nil},
		{"a removal drops its releases", newWorld().has(shop).removes("shop"), []string{"shop drops shop/shop"}},
		{
			"another tool's release", newWorld().foreign(ref("shop")).applies(shop, widgetsCRD()),
			[]string{"shop Conflict: the Helm release shop/shop exists and is not managed by kubepkg", "shop is refused shop"},
		},
		{"which can be adopted", newWorld().foreign(ref("shop")).applies(shop).adopting(), nil},

		{"a listed CRD is owned", newWorld().applies(owner), []string{"shop has " + widgets}},
		{"so is one that a chart brings", newWorld().applies(shop, widgetsCRD()), []string{"shop has " + widgets}},
		{
			"two charts with one CRD", newWorld().applies(shop, widgetsCRD()).applies(blog, widgetsCRD()),
			[]string{"shop has " + widgets, "blog CRDOwnershipConflict: both shop and blog have CustomResourceDefinition " + widgets},
		},
		{
			"a CRD that its owner keeps", newWorld().has(owner).widgetsOwnedBy(api.DefaultGroup, "shop").applies(heir),
			[]string{"blog CRDOwnershipConflict: the CRD " + widgets + " belongs to shop"},
		},
		{"is not owned by a chart that merely brings it", newWorld().has(shop, widgetsCRD()).widgetsOwnedBy(api.DefaultGroup, "shop").applies(blog, widgetsCRD()), nil},
		{"a CRD that its owner gives up", newWorld().has(owner).widgetsOwnedBy(api.DefaultGroup, "shop").applies(shop).applies(heir), []string{"blog has " + widgets}},
		{
			"a CRD of another API group", newWorld().widgetsOwnedBy("other.example", "blog").applies(heir),
			[]string{"blog CRDOwnershipConflict: the CRD " + widgets + " belongs to blog of the API group other.example"},
		},
		{"a removal has its CRDs", newWorld().has(owner).widgetsOwnedBy(api.DefaultGroup, "shop").removes("shop"), []string{"shop drops shop/shop", "shop has " + widgets}},
		{
			"but not one that another takes", newWorld().has(owner).widgetsOwnedBy(api.DefaultGroup, "shop").removes("shop").applies(heir),
			[]string{"shop drops shop/shop", "blog has " + widgets},
		},
	} {
		var got []string
		_, findings := c.world.build(t)
		for i, found := range findings {
			name := c.world.planned[i].Intent.Package
			for _, conflict := range found.Conflicts {
				got = append(got, fmt.Sprintf("%s %s: %v", name, status.Blocked(conflict, false).Reason, conflict))
			}
			for _, component := range found.Refused {
				got = append(got, name+" is refused "+component)
			}
			for _, drop := range found.Drops {
				got = append(got, name+" drops "+drop.String())
			}
			for _, crd := range found.CRDs {
				got = append(got, name+" has "+crd)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\ngot  %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestMayTake(t *testing.T) {
	leftBehind := widgetsCRD()
	leftBehind.SetLabels(map[string]string{release.LabelLeftBy: "gone"})
	blogs := func() *unstructured.Unstructured { return heldBy(ref("blog"), role("a")) }
	forgotten := newWorld().has(Source("shop", "0.1.0", Components(Component("old", "old"))))
	forgotten.installed[0].Releases, forgotten.reader.releases = nil, nil
	for _, c := range []struct {
		name  string
		world *world
		live  *unstructured.Unstructured
		// refusal is "" if the object may be taken.
		refusal string
	}{
		{"a bare object", newWorld().applies(shop), role("a"), "ClusterRole a exists and is not managed by kubepkg"},
		{"by adoption", newWorld().applies(shop).adopting(), role("a"), ""},
		{"another tool's, even by adoption", newWorld().foreign(ref("blog")).applies(shop).adopting(), blogs(), "ClusterRole a belongs to the Helm release blog/blog"},
		{"another package's", newWorld().has(blog, role("a")).applies(shop, role("a")), blogs(), "both blog and shop have ClusterRole a"},
		{"one that it lets go of", newWorld().has(blog, role("a")).applies(blog).applies(shop, role("a")), blogs(), ""},
		{"one of a package that is removed", newWorld().has(blog, role("a")).removes("blog").applies(shop, role("a")), blogs(), ""},
		{"one that its own dropped release left", forgotten.applies(shop), heldBy(ref("old"), role("a")), ""},
		{"its own namespace", newWorld().applies(shop), namespace("shop"), ""},
		{"another namespace", newWorld().applies(shop), namespace("blog"), "Namespace blog exists and is not managed by kubepkg"},
		{"a CRD that was left behind", newWorld().applies(shop), leftBehind, ""},
		{"a CRD that passes to it", newWorld().applies(shop, widgetsCRD()), annotated(widgetsCRD(), map[string]string{api.AnnotationOwnedBy: "gone"}), ""},
	} {
		ledger, _ := c.world.build(t)
		if got := fmt.Sprint(ledger.MayTake(t.Context(), ref("shop"), c.live)); got != cmp.Or(c.refusal, "<nil>") {
			t.Errorf("%s: got %s, want %q", c.name, got, c.refusal)
		}
	}
}

func TestLosePrivilege(t *testing.T) {
	privilegedIn := func(name, namespace string) *api.PackageSource {
		component := Component(name, namespace)
		component.Install.Privileged = true
		return Source(name, "1.0.0", Components(component))
	}
	agent, neighbour := privilegedIn("shop", "nodes"), privilegedIn("blog", "nodes")
	for _, c := range []struct {
		name  string
		world *world
		// now is what the package runs afterwards, or nil if it is removed.
		now  *api.PackageSource
		want []string
	}{
		{"it still needs it", newWorld().has(agent).applies(agent), agent, nil},
		{"an upgrade does without", newWorld().has(agent).applies(shop), shop, []string{"nodes"}},
		{"a removal", newWorld().has(agent).removes("shop"), nil, []string{"nodes"}},
		{"a neighbour needs it", newWorld().has(agent).has(neighbour).removes("shop"), nil, nil},
		{"a neighbour that goes too", newWorld().has(agent).has(neighbour).removes("shop").removes("blog"), nil, []string{"nodes"}},
		{"a neighbour that is on its way", newWorld().has(agent).applies(neighbour).started().removes("shop"), nil, nil},
	} {
		ledger, _ := c.world.build(t)
		history := c.world.installed[0]
		var now *api.PackageRevision
		if c.now != nil {
			now = history.Try(c.now, api.PhaseApplying).Latest()
		}
		if got := ledger.LosePrivilege(&history.Record, now); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestDependentsAreDroppedFirst(t *testing.T) {
	history := Installed(Source("shop", "1.0.0", Components(Component("a", "shop"), Component("b", "shop", "a"), Component("c", "shop", "b"))))
	history.Releases[1].Status = release.Uninstalled
	history.Releases = append(history.Releases, release.Summary{Ref: ref("stray")})
	for op, want := range map[intent.Op]string{intent.Remove: "c b a stray", intent.Apply: "a c stray"} {
		var got []string
		for _, drop := range claims.DependentsFirst(claims.DropsOf(&intent.Intent{Op: op, Record: &history.Record}, nil)) {
			got = append(got, drop.Component)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
