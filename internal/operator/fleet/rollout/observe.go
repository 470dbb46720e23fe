package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Link says whether the hub sees a member.
type Link int

const (
	// Connecting is a member that has neither answered nor failed to, as after a restart of the hub.
	Connecting Link = iota
	// Up is a member whose objects are known.
	Up
	// Down is a member that cannot be seen.
	Down
)

// View is what the hub sees of a member. Nothing in it is ever changed.
type View struct {
	Link Link
	// Problem says why the member is Down.
	Problem      string
	Packages     map[string]*api.Package
	Repositories map[string]*api.Repository
}

// Observation is a member as far as it concerns one set. Only an Up member has the fields after Problem.
type Observation struct {
	Name             string
	Selected, Canary bool
	Link             Link
	Problem          string

	// Holds says that the member has objects of the set.
	Holds bool
	// InSync says that its objects are those of the change, and no others.
	InSync bool
	// Healthy says that all of them are ready, and Failed that one has failed.
	Healthy, Failed bool
	// Blocked names an object that is in the way. Nothing is written then.
	Blocked  string
	Message  string
	NotReady []string
	Versions map[string]string
	Builds   map[string]int32
	// Behind says that it got the change before the pins were known, and runs something older than they say.
	Behind bool
	// Runs covers the set's Packages and their dependencies, and Available has the upgrades that those wait for.
	Runs, Available []api.Pin
	// Unsafe is as in api.SetClusterStatus.
	Unsafe []string

	// Puts create or, if they have a resourceVersion, update objects: the Repositories first.
	Puts []client.Object
	// Extras are the set's objects that it no longer wants there: the Packages first.
	Extras []client.Object
}

// Observe compares a member with the set.
func (d *Desired) Observe(cluster *api.Cluster, view View) Observation {
	o := Observation{Name: cluster.Name, Selected: d.Selects(cluster.Labels), Link: view.Link, Problem: view.Problem}
	o.Canary = d.IsCanary(cluster.Labels)
	if view.Link != Up {
		return o
	}
	o.InSync, o.Healthy, o.Versions, o.Builds = true, true, map[string]string{}, map[string]int32{}
	extras(d, &o, view.Packages, d.Packages)
	extras(d, &o, view.Repositories, d.Repositories)
	if !o.Selected {
		return o
	}
	for _, name := range slices.Sorted(maps.Keys(d.Repositories)) {
		next := cmp.Or(view.Repositories[name], &api.Repository{}).DeepCopy()
		differs := !equality.Semantic.DeepEqual(next.Spec, d.Repositories[name])
		next.Spec = d.Repositories[name]
		d.compare(&o, "Repository", name, next, differs, next.Status.Conditions)
	}
	specs, names := d.PackagesFor(cluster.Labels), slices.Sorted(maps.Keys(d.Packages))
	pins := d.PinsFor(specs)
	var repinned []client.Object
	for _, name := range names {
		next := cmp.Or(view.Packages[name], &api.Package{}).DeepCopy()
		differs := !equality.Semantic.DeepEqual(next.Spec, specs[name])
		next.Spec = specs[name]
		wanted, puts := d.annotationFor(name, pins), len(o.Puts)
		pinsDiffer := next.Annotations[api.AnnotationPackageSetPins] != wanted
		if delete(next.Annotations, api.AnnotationPackageSetPins); wanted != "" {
			next.Annotations = with(next.Annotations, api.AnnotationPackageSetPins, wanted)
		}
		// One that waits for the change counts as ready if it is so with what it has.
		runsEarlier := differs && d.owns(next) && meta.IsStatusConditionTrue(next.Status.Conditions, api.ConditionReady)
		if !d.compare(&o, "Package", name, next, differs, next.Status.Conditions) && !runsEarlier {
			o.NotReady = append(o.NotReady, name)
		}
		if pinsDiffer && len(o.Puts) == puts && d.owns(next) && next.DeletionTimestamp == nil {
			repinned = append(repinned, next)
		}
		if next.Status.Version != "" {
			o.Versions[name] = next.Status.Version
		}
		if build := next.Status.Build; build != nil && *build > 0 {
			o.Builds[name] = *build
		}
	}
	d.observeRunning(&o, cluster, view, names)
	if o.Failed && !d.hasAnswered(view, names) {
		o.Failed = false
	}
	// The pins were learned after the cluster got the change. One that has run something newer with it keeps that.
	if len(repinned) > 0 && (!o.InSync || !isAhead(o.Runs, pins)) {
		o.Behind = o.InSync && isBehind(o.Runs, pins)
		o.InSync, o.Puts = o.InSync && !o.Behind, append(o.Puts, repinned...)
	}
	return o
}

func (d *Desired) owns(obj client.Object) bool { return obj.GetLabels()[api.LabelPackageSet] == d.Set }

func extras[T client.Object, S any](d *Desired, o *Observation, live map[string]T, wanted map[string]S) {
	for _, name := range slices.Sorted(maps.Keys(live)) {
		obj := live[name]
		if !d.owns(obj) {
			continue
		}
		o.Holds = true
		if _, listed := wanted[name]; listed && o.Selected {
			continue
		}
		o.Healthy, o.Message = false, cmp.Or(o.Message, "removing "+name)
		if obj.GetDeletionTimestamp() == nil {
			o.InSync, o.Extras = false, append(o.Extras, obj)
		} else if p, ok := any(obj).(*api.Package); ok {
			if ready := meta.FindStatusCondition(p.Status.Conditions, api.ConditionReady); ready != nil && ready.Reason == api.ReasonTerminating {
				o.Message = fmt.Sprintf("removing %s: %s", name, ready.Message)
			}
		}
	}
}

var failures = []string{api.ReasonPrePullFailed, api.ReasonUpgradeFailed, api.ReasonUpgradeRolledBack, api.ReasonRollbackFailed, api.ReasonRolledBack}

// compare takes in one wanted object, as it would be written, and reports whether it is ready.
func (d *Desired) compare(o *Observation, kind, name string, next client.Object, differs bool, conditions []metav1.Condition) bool {
	notReady := func(why string) bool { return o.notReady(kind, name, why) }
	exists := next.GetName() != ""
	switch owner := next.GetLabels()[api.LabelPackageSet]; {
	case exists && owner == "":
		o.InSync, o.Blocked = false, cmp.Or(o.Blocked, fmt.Sprintf("%s %s was not made by this set; label it %s=%s to hand it over", kind, name, api.LabelPackageSet, d.Set))
		return notReady("not the set's")
	case exists && owner != d.Set:
		o.InSync, o.Blocked = false, cmp.Or(o.Blocked, fmt.Sprintf("%s %s belongs to the set %s", kind, name, owner))
		return notReady("not the set's")
	case next.GetDeletionTimestamp() != nil:
		o.InSync = false
		return notReady("it is being deleted, and will be written again")
	case !exists || differs || next.GetAnnotations()[api.AnnotationPackageSetChange] != d.Change:
		next.SetName(name)
		next.SetLabels(with(next.GetLabels(), api.LabelPackageSet, d.Set))
		next.SetAnnotations(with(next.GetAnnotations(), api.AnnotationPackageSetChange, d.Change))
		o.InSync, o.Puts = false, append(o.Puts, next)
	}
	if !exists || differs {
		return notReady("not written yet")
	}
	return o.takeReadiness(kind, next, conditions)
}

// notReady always returns false.
func (o *Observation) notReady(kind, name, why string) bool {
	o.Healthy, o.Message = false, cmp.Or(o.Message, fmt.Sprintf("%s %s: %s", kind, name, why))
	return false
}

func (o *Observation) fail(kind, name, why string) bool {
	if !o.Failed {
		o.Failed, o.Message = true, "" // A failure says more than what merely waits.
	}
	return o.notReady(kind, name, why)
}

func (o *Observation) takeReadiness(kind string, obj client.Object, conditions []metav1.Condition) bool {
	switch ready := meta.FindStatusCondition(conditions, api.ConditionReady); {
	case ready == nil || ready.ObservedGeneration != 0 && ready.ObservedGeneration != obj.GetGeneration():
		return o.notReady(kind, obj.GetName(), "waiting for the member's operator")
	case slices.Contains(failures, ready.Reason):
		return o.fail(kind, obj.GetName(), ready.Reason+": "+ready.Message)
	case ready.Status != metav1.ConditionTrue:
		return o.notReady(kind, obj.GetName(), cmp.Or(ready.Message, ready.Reason))
	}
	return true
}

// takeHealth passes a package whose operator is too old to report its health, and so its build.
func (o *Observation) takeHealth(pkg *api.Package) {
	healthy, held := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHealthy), meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHeldBack)
	mayStillStart := slices.ContainsFunc(slices.Collect(maps.Values(pkg.Spec.Components)), func(c api.ComponentOverride) bool { return c.Wait == api.WaitNever })
	switch {
	case held != nil && held.Reason == api.ReasonStepping:
		o.notReady("Package", pkg.Name, held.Message)
	case healthy == nil && pkg.Status.Build != nil:
		o.notReady("Package", pkg.Name, "its health is not known yet")
	case healthy == nil || healthy.Status == metav1.ConditionTrue:
	case mayStillStart:
		o.notReady("Package", pkg.Name, "not healthy: "+healthy.Message)
	default:
		o.fail("Package", pkg.Name, "not healthy: "+healthy.Message)
	}
}

func with(table map[string]string, key, value string) map[string]string {
	if table == nil {
		table = map[string]string{}
	}
	table[key] = value
	return table
}

// Wants reports whether the set wants an object of that kind and name on a Cluster.
func (d *Desired) Wants(cluster *api.Cluster, obj client.Object) (wanted bool) {
	if _, isPackage := obj.(*api.Package); isPackage {
		_, wanted = d.Packages[obj.GetName()]
	} else {
		_, wanted = d.Repositories[obj.GetName()]
	}
	return wanted && d.Selects(cluster.Labels)
}
