//go:build unix

package walk

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// check is one of the five, by its number.
type check int

const (
	nothingLost check = iota + 1
	asPlanned
	readyIsTrue
	converges
	hintsWork
)

// violation is a check that has failed.
type violation struct {
	check check
	pkg   string
	what  string
}

func violated(c check, pkg, format string, args ...any) *violation {
	return &violation{c, pkg, fmt.Sprintf(format, args...)}
}

// planned is an object as a plan or a status names it.
type planned struct {
	Object key       `json:"object"`
	UID    types.UID `json:"uid"`
	Data   bool      `json:"data"`
}

// change is what the checks read of one change in a plan's JSON.
type change struct {
	Package    string    `json:"package"`
	Action     string    `json:"action"`
	To         string    `json:"to"`
	Deletes    []planned `json:"deletes"`
	Leaves     []planned `json:"leaves"`
	Hooks      []string  `json:"hooks"`
	ChartHooks []planned `json:"chartHooks"`
}

type plan struct {
	Changes []change `json:"changes"`
}

// listed is a row of `list`.
type listed struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Ready      bool   `json:"ready"`
	Dependency bool   `json:"dependency"`
}

// consent is what the user has allowed for one package.
type consent struct {
	// removes gives up the package, and removesData its claims too.
	removes, removesData bool
	// onlyUnused limits a removal that a hint proposed to what has never been in use.
	onlyUnused bool
	// deletesData gives up the claims that are no longer rendered.
	deletesData bool
}

// past is what the walk remembers of an object.
type past struct {
	// used is the last time at which a ready package, or the user, had the object. It is 0 if none ever did.
	used int
	// passwords are all that a Secret of this name has had. A rollback may bring one back.
	passwords []string
	// changedByHand says that it may differ from its chart through no fault of kubepkg's.
	changedByHand bool
}

// episode is one action, with all that the checks know of it.
type episode struct {
	catalog       catalog
	before, after *snapshot
	past          map[key]past
	consent       map[string]consent
	// plans are those that the command printed. It prints another each time that it finds the cluster changed.
	plans     []plan
	succeeded bool
	// unplanned says that a writer was at work whose plan nobody saw: the operator, or a program that prints none.
	unplanned bool
}

func inOrder[V any](m map[key]V) []key { return slices.Sorted(maps.Keys(m)) }

func (e *episode) changes(pkg string) (changes []change) {
	for _, p := range e.plans {
		for _, c := range p.Changes {
			if c.Package == pkg {
				changes = append(changes, c)
			}
		}
	}
	return changes
}

// aims are the versions that a package may have been on its way to.
func (e *episode) aims(pkg string) (aims []*version) {
	var numbers []string
	for _, c := range e.changes(pkg) {
		numbers = append(numbers, c.To)
	}
	if e.unplanned {
		numbers = append(numbers, e.after.packages[pkg].source, e.after.packages[pkg].returningTo)
	}
	for _, number := range numbers {
		if v := e.catalog.find(pkg, number); v != nil {
			aims = append(aims, v)
		}
	}
	return aims
}

// dropped reports whether the object's package was removed, or went to a version that may do without it.
func (e *episode) dropped(o object) bool {
	return e.consent[o.pkg].removes || slices.ContainsFunc(e.aims(o.pkg), func(v *version) bool {
		r, found := v.objects()[o.key]
		return !found || r.style == optional
	})
}

// undone reports whether an automatic rollback may have deleted the object as the work of its failed revision.
func (e *episode) undone(o object) bool {
	madeByAim := slices.ContainsFunc(e.aims(o.pkg), func(v *version) bool { _, found := v.objects()[o.key]; return found })
	return e.after.packages[o.pkg].undoing && e.past[o.key].used == 0 && madeByAim
}

// unlocksLeftover reports whether a claim is left behind that was last in use together with the Secret.
func (e *episode) unlocksLeftover(secret object) bool {
	used := e.past[secret.key].used
	for _, o := range e.before.objects {
		stillRendered := slices.ContainsFunc(e.aims(o.pkg), func(v *version) bool { _, found := v.objects()[o.key]; return found })
		if o.role == claim && o.pkg == secret.pkg && used != 0 && e.past[o.key].used == used && e.after.still(o) && !stillRendered {
			return true
		}
	}
	return false
}

func (e *episode) mayLose(o object) bool {
	allowed := e.consent[o.pkg]
	switch {
	case o.role == bystander:
		return false
	case o.role == crd, o.role == usersWidget:
		return allowed.removes && e.before.packages[o.pkg].crdPolicy == "Delete"
	case o.role != claim && o.role != password && o.role != widget, e.undone(o):
		return true
	case allowed.onlyUnused:
		return e.past[o.key].used == 0
	case allowed.removesData:
		return true
	case o.role == claim:
		return allowed.deletesData && !allowed.removes && e.dropped(o)
	case o.role == password:
		return e.dropped(o) && (allowed.deletesData || !e.unlocksLeftover(o))
	}
	return e.dropped(o)
}

// installedAfresh reports whether a Secret's chart makes a password at each install, and had no release to upgrade.
func (e *episode) installedAfresh(secret object) bool {
	return slices.ContainsFunc(e.aims(secret.pkg), func(v *version) bool {
		r := v.objects()[secret.key]
		release, found := e.before.releases[r.component.releaseKey()]
		return r.style == onInstall && (!found || release.uninstalled)
	})
}

// checkLosses is check 1.
func (e *episode) checkLosses() *violation {
	for _, k := range inOrder(e.before.objects) {
		was, now := e.before.objects[k], e.after.objects[k]
		if !e.after.still(was) {
			if !e.mayLose(was) {
				return violated(nothingLost, was.pkg, "%s was deleted, and nobody asked for that", k)
			}
			continue
		}
		old, current := was.data["password"], now.data["password"]
		if old != "" && current != old && !slices.Contains(e.past[k].passwords, current) && !e.installedAfresh(was) {
			return violated(nothingLost, was.pkg, "the password in %s changed from %q to %q", k, old, current)
		}
	}
	return nil
}

// announced reports whether a plan said that the object would go.
func (e *episode) announced(o object) bool {
	return slices.ContainsFunc(e.changes(o.pkg), func(c change) bool {
		switch {
		case slices.ContainsFunc(c.Deletes, func(p planned) bool { return p.UID == o.uid }):
			return true
		case o.role == migration:
			return len(c.Hooks) > 0
		case o.role == hook:
			// No plan knows of the hooks that an automatic rollback will run.
			return e.after.packages[o.pkg].undoing || slices.ContainsFunc(c.ChartHooks, func(p planned) bool { return p.Object == o.key })
		}
		takenByCRD := o.role == widget || o.role == usersWidget
		return takenByCRD && slices.ContainsFunc(c.Deletes, func(p planned) bool { return e.before.objects[p.Object].role == crd })
	})
}

// checkPlan is check 2. The operator's own changes show no plan, and only check 1 holds them.
func (e *episode) checkPlan() *violation {
	for _, k := range inOrder(e.before.objects) {
		o := e.before.objects[k]
		if unseen := e.unplanned && len(e.changes(o.pkg)) == 0; !unseen && !e.after.still(o) && !e.announced(o) && !e.undone(o) {
			return violated(asPlanned, o.pkg, "%s was deleted, and the plan did not say so", k)
		}
	}
	if len(e.plans) == 0 {
		return nil
	}
	for _, c := range e.plans[len(e.plans)-1].Changes {
		for _, p := range c.Deletes {
			if e.succeeded && e.after.has(p.UID) {
				return violated(asPlanned, c.Package, "the plan said that %s would go, and it is still there", p.Object)
			}
			if o := e.before.objects[p.Object]; o.role == claim && !p.Data {
				return violated(asPlanned, c.Package, "the plan does not call %s data", p.Object)
			}
		}
		for _, p := range c.Leaves {
			if o := e.before.objects[p.Object]; o.uid == p.UID && !e.after.still(o) && !e.undone(o) {
				return violated(asPlanned, c.Package, "the plan said that %s would stay, and it is gone", p.Object)
			}
		}
	}
	return nil
}

// checkReady is check 3.
func (e *episode) checkReady(row listed) *violation {
	if !row.Ready {
		return nil
	}
	v := e.catalog.find(row.Name, row.Version)
	if v == nil {
		return violated(readyIsTrue, row.Name, "%s is called ready at %q, which is no version of it", row.Name, row.Version)
	}
	objects := v.objects()
	for _, k := range inOrder(objects) {
		want := objects[k]
		live, exists := e.after.objects[k]
		var wrong string
		switch {
		case e.past[k].changedByHand, e.after.switchedOff(want):
		case slices.ContainsFunc(e.after.packages[row.Name].placed, func(key string) bool { return key == want.component.name || key == want.component.release }):
		case !exists:
			wrong = "does not exist"
		case want.role != crd && live.chart != want.component.chart:
			wrong = fmt.Sprintf("is from the chart of %s, not of %s", live.chart, want.component.chart)
		case want.style == flawMark:
			wrong = "is not healthy"
		case want.role == config && e.before.objects[k].data["platform"] == platformValue && live.data["platform"] != platformValue:
			wrong = "has lost the platform's values"
		}
		if wrong != "" {
			return violated(readyIsTrue, row.Name, "%s is called ready at %s, and %s %s", row.Name, row.Version, k, wrong)
		}
	}
	return nil
}
