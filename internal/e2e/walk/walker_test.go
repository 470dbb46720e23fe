//go:build unix

package walk

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	addRepository = "kubepkg repo add main %SITE%/index.yaml --public-key release.pub --plain-http-registry %REGISTRY%"
	deletePackage = "kubectl delete packages.%GROUP% "
	manifestsFile = "manifests.yaml"
	// The platform's Secret gives every chart the value platform.
	platformSecret, platformValue = "%ID%/platform", "given"
)

// endpoint is a proxy and the kubeconfig that leads through it.
type endpoint struct {
	*proxy.Proxy
	kubeconfig string
}

// walker takes steps in one World, and keeps what the checks need to know of the earlier ones.
type walker struct {
	*world.World
	catalog catalog
	// program is the path of the released kubepkg, or "" for today's.
	program string
	// The CLI and the operator each have a proxy, so that a fault can hit one of them. Other tools have none.
	viaCLI, viaOperator endpoint
	direct              string
	operator            *world.Process

	now   *snapshot
	rows  map[string]listed
	past  map[key]past
	clock int
	// pending is what the user has allowed in commands that are not carried out yet.
	pending map[string]consent
	// disturbed are the packages that something other than kubepkg has changed since they last converged.
	disturbed     map[string]bool
	everDisturbed bool
	// lastReady is the version at which each installed package was last called ready.
	lastReady map[string]string
	// unchecked says that something was written since check 4 last passed.
	unchecked bool

	fault fault
	last  *run
	// transcript has the commands of the present step with their output.
	transcript []string
	tally      tally
}

// tally counts the actions by their kind and their end, to show what a walk has really tried.
type tally map[string]int

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(name, " ", t[name]))
	}
	return strings.Join(parts, ", ")
}

func newWalker(t *testing.T, c catalog, program string) *walker {
	w := &walker{
		World: world.Borrow(t), catalog: c, program: program, rows: map[string]listed{}, past: map[key]past{},
		pending: map[string]consent{}, disturbed: map[string]bool{}, lastReady: map[string]string{}, tally: tally{},
	}
	w.direct = w.Kubeconfig
	for _, e := range []*endpoint{&w.viaCLI, &w.viaOperator} {
		e.Proxy = w.World.Proxy()
		e.kubeconfig = w.Kubeconfig
	}
	w.publish()
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: platform}, stringData: {values.yaml: 'platform: %s'}}", platformValue))
	for _, namespace := range []string{home, away} {
		w.Apply(fmt.Sprintf("%smetadata: {name: mine, namespace: '%s', labels: {%s: %s}}\n%s", claimHead, namespace, labelRole, bystander, claimSpec))
		w.Eventually("the namespace to admit pods", w.Object("v1 ServiceAccount", namespace+"/default").Exists)
	}
	w.start(w.viaCLI, strings.Fields(addRepository)[1:]...).Wait().Exits(0)
	w.now = w.snapshot()
	return w
}

func (w *walker) publish() {
	var packages []fixture.Package
	for _, name := range packageNames {
		for _, v := range w.catalog[name] {
			p, err := v.fixture(w.Expand)
			w.Must(err)
			for i, c := range v.components {
				w.Must(os.WriteFile(w.Path(c.chartFile()), p.Components[i].Archive, 0o600))
			}
			packages = append(packages, p)
		}
	}
	w.Publish(packages...)
}

// take takes a step. If it leaves every package ready, check 4 follows. Otherwise that would clear the trouble
// away before any other command met it, so it runs only where the step says so.
func (w *walker) take(s step) *violation {
	w.transcript = nil
	for _, action := range s {
		if v := w.act(action); v != nil {
			return v
		}
	}
	if w.unchecked && len(w.rows) > 0 && w.allReady() {
		return w.converge()
	}
	return nil
}

func (w *walker) allReady() bool {
	return !slices.ContainsFunc(packageNames, func(name string) bool { return w.now.packages[name].exists && !w.rows[name].Ready })
}

func (w *walker) act(action string) *violation {
	words := strings.Fields(action)
	count, _ := strconv.Atoi(words[len(words)-1])
	switch words[0] {
	case "kubepkg":
		return w.kubepkg(words[1:], nil)
	case "helm", "kubectl":
		return w.byHand(words)
	case "operator":
		return w.switchOperator(words[1])
	case "restore":
		return w.restore()
	case "hint":
		return w.followHint(count)
	case "converge":
		return w.converge()
	case "fault":
		w.fault = fault{words[1], count}
	case "manifests":
		w.writeManifests(words[1:])
	default:
		w.T.Fatalf("%q is no action", action)
	}
	return nil
}

func (w *walker) writeManifests(entries []string) {
	var documents []string
	for _, entry := range entries {
		name, spec, _ := strings.Cut(entry, "=")
		constraint, fields, _ := strings.Cut(spec, ",")
		documents = append(documents, fmt.Sprintf("{apiVersion: %%GROUP%%/v1, kind: Package, metadata: {name: %s}, spec: {version: '%s', %s}}",
			name, constraint, regexp.MustCompile(`([a-z]):`).ReplaceAllString(fields, "$1: ")))
	}
	w.Write(manifestsFile, strings.Join(documents, "\n---\n"))
}

func (w *walker) note(entry string) {
	if w.transcript = append(w.transcript, entry); *trace {
		w.T.Log(entry)
	}
}

// judge looks at the cluster after an action, and runs checks 1 to 3.
func (w *walker) judge(e episode) *violation {
	e.catalog, e.before, e.past = w.catalog, w.now, w.past
	e.unplanned = e.unplanned || w.operator != nil
	e.after = w.observe()
	e.consent = w.consents(&e)
	v := cmp.Or(e.checkLosses(), e.checkPlan())
	w.now = e.after
	w.forgetDeleted(e.before)
	for _, name := range packageNames {
		v = cmp.Or(v, e.checkReady(w.rows[name]))
	}
	w.remember()
	w.addUsersWidgets()
	return v
}

// consents joins what the commands allowed to what the Packages' policies do.
func (w *walker) consents(e *episode) map[string]consent {
	consents := map[string]consent{}
	for _, name := range packageNames {
		allowed := w.pending[name]
		allowed.deletesData = allowed.deletesData || e.before.packages[name].dataPolicy == "Delete" || e.after.packages[name].dataPolicy == "Delete"
		consents[name] = allowed
	}
	return consents
}

func (w *walker) forgetDeleted(before *snapshot) {
	for k, o := range before.objects {
		if p := w.past[k]; !w.now.still(o) {
			p.used = 0
			w.past[k] = p
		}
	}
}

// remember notes which objects are in use, and lets the consent to finished changes lapse.
func (w *walker) remember() {
	w.clock++
	for k, o := range w.now.objects {
		p := w.past[k]
		if row := w.rows[o.pkg]; row.Ready && w.catalog.find(o.pkg, row.Version) != nil {
			if r, found := w.catalog.find(o.pkg, row.Version).objects()[k]; found && r.component.chart == o.chart && !w.now.switchedOff(r) {
				p.used, p.changedByHand = w.clock, p.changedByHand && o.holder != r.component.release
			}
		}
		if secret := o.data["password"]; secret != "" && !slices.Contains(p.passwords, secret) {
			p.passwords = append(p.passwords, secret)
		}
		w.past[k] = p
	}
	for _, name := range packageNames {
		allowed, state := w.pending[name], w.now.packages[name]
		if !state.terminating {
			allowed = consent{deletesData: allowed.deletesData && state.exists && !w.rows[name].Ready}
		}
		w.pending[name] = allowed
		if row := w.rows[name]; row.Ready {
			w.lastReady[name] = row.Version
		} else if !state.exists {
			delete(w.lastReady, name)
		}
	}
}

// addUsersWidgets gives each CRD an object that no chart has made.
func (w *walker) addUsersWidgets() {
	for _, name := range packageNames {
		mine := object{key: keyOf(kindOf(name), home, "mine"), pkg: name, role: usersWidget}
		if _, defined := w.now.objects[crdKey(name)]; defined && w.now.objects[mine.key].uid == "" {
			mine.uid = w.create(resource(w.Expand(groupOf(name)), pluralOf(name)), map[string]any{
				"apiVersion": w.Expand(groupOf(name)) + "/v1", "kind": kindOf(name),
				"metadata": map[string]any{"name": "mine", "namespace": w.ID, "labels": map[string]any{labelPackage: name, labelRole: string(usersWidget)}},
			})
			w.now.objects[mine.key] = mine
		}
	}
}
