//go:build unix

package walk

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// step is a list of actions, each a line of words:
//
//	kubepkg, helm or kubectl, with arguments
//	operator start, stop or kill
//	manifests NAME=CONSTRAINT[,FIELD]...  writes the file that apply reads
//	fault KIND N                          spoils the Nth write of the next kubepkg command
//	restore                               makes all objects anew, as from a backup
//	hint N                                follows the Nth hint of the last command, if that failed
//	converge                              brings every package to readiness with plain installs
type step []string

const actionSeparator = " ; "

func (s step) String() string { return strings.Join(s, actionSeparator) }

func parseSteps(text string) (steps []step) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			steps = append(steps, strings.Split(line, actionSeparator))
		}
	}
	return steps
}

// dice draws one step. It looks at the cluster, so that few steps are refused out of hand.
type dice struct {
	*rand.Rand
	catalog  catalog
	now      *snapshot
	rows     map[string]listed
	operator bool
	// released leaves out the flags and fields that the released program lacks.
	released bool
	pkg      string
}

func (d *dice) step() step {
	d.pkg = pick(d.Rand, packageNames...)
	var s step
	switch n := d.IntN(100); {
	case n < 42 && (n < 30 || !d.now.packages[d.pkg].exists):
		s = d.command()
	case n < 42:
		s = d.failingUpgrade()
	case n < 50:
		s = spoil(fmt.Sprint("fault ", pick(d.Rand, refuseOne, refuseOne, refuseRest), " ", 1+d.IntN(10)), d.command())
	case n < 70:
		s = d.kill()
	case n < 78:
		s = d.toggleOperator()
	case n < 88:
		s = d.helm()
	case n < 95:
		s = d.deleteOwn()
	default:
		s = d.kubectl()
	}
	// Most trouble is left as it is, for the next step to meet.
	switch n := d.IntN(10); {
	case n < 3:
		s = append(s, fmt.Sprint("hint ", d.IntN(4)))
	case n < 5:
		s = append(s, "converge")
	}
	return s
}

// spoil puts a fault before the last action of a step.
func spoil(fault string, s step) step { return slices.Insert(s, len(s)-1, fault) }

func (d *dice) sometimes(n int, text string) string { return when(oneIn(d.Rand, n), text) }

// newFlag is sometimes for a flag or a field that came after the release.
func (d *dice) newFlag(n int, text string) string { return when(oneIn(d.Rand, n) && !d.released, text) }

func (d *dice) version() version { return pick(d.Rand, d.catalog[d.pkg]...) }

func (d *dice) versionWhere(flawed bool) version {
	matching := slices.DeleteFunc(slices.Clone(d.catalog[d.pkg]), func(v version) bool { return (v.flaw != "") != flawed })
	if len(matching) == 0 {
		return d.version()
	}
	return pick(d.Rand, matching...)
}

func (d *dice) install(v version) step {
	return step{"kubepkg install " + d.pkg + "@" + v.number + d.newFlag(8, " --delete-data")}
}

func (d *dice) failingUpgrade() step { return d.install(d.versionWhere(true)) }

// command draws a kubepkg command that writes, after any actions that prepare it.
func (d *dice) command() step {
	state := d.now.packages[d.pkg]
	n := d.IntN(100)
	if !state.exists {
		n = n * 45 / 100
	}
	switch {
	case n < 26:
		return d.install(d.version())
	case n < 38:
		return d.apply()
	case n < 42:
		return step{"kubepkg plan " + d.pkg + "@" + d.version().number + " --save saved.plan" + d.newFlag(6, " --delete-data"), "kubepkg apply saved.plan"}
	case n < 45:
		return step{"kubepkg adopt " + d.pkg + d.sometimes(2, "@"+d.version().number)}
	case n < 57:
		return d.setValue()
	case n < 65:
		return step{"kubepkg upgrade" + pick(d.Rand, "", " "+d.pkg, " "+d.pkg+" --latest", " --latest") + d.newFlag(8, " --delete-data")}
	case n < 83 && len(state.revisions) > 1:
		to := fmt.Sprint(" --to ", slices.Max(state.revisions)-1-d.Int64N(int64(len(state.revisions)-1)))
		return step{"kubepkg rollback " + d.pkg + d.sometimes(3, to) + when(!oneIn(d.Rand, 4), " --force") + d.newFlag(8, " --delete-data")}
	case n < 83:
		return d.install(d.version())
	case n < 97:
		how := pick(d.Rand, "", "", "", " --keep-data", " --keep-data", " --keep-releases", " --delete-data")
		return step{"kubepkg remove " + d.pkg + d.sometimes(3, " --autoremove") + when(!d.released, how)}
	}
	return pick(d.Rand, step{"kubepkg repo update"}, step{"kubepkg repo remove main", addRepository})
}

func (d *dice) setValue() step {
	v := d.catalog.find(d.pkg, d.now.packages[d.pkg].source)
	if v == nil {
		return step{"kubepkg install " + d.pkg}
	}
	name := pick(d.Rand, v.components...).name
	flag := pick(d.Rand, fmt.Sprintf("--set %s:note=%d", name, d.IntN(100)), "--set "+name+":slim=true", "--set "+name+":slim=true", "--unset "+name+":slim")
	return step{"kubepkg install " + d.pkg + " " + flag + d.newFlag(6, " --delete-data")}
}

// upgradePolicies pace the operator. Of the two windows, one is always open and the other nearly never.
var upgradePolicies = []string{
	",upgrade:{mode:Manual}", ",upgrade:{maxAttempts:1}", `,upgrade:{window:{start:"00:00",end:"00:00"}}`, `,upgrade:{window:{days:[Sun],start:"03:58",end:"03:59"}}`,
}

func (d *dice) apply() step {
	manifests := "manifests"
	for _, name := range packageNames {
		if name == d.pkg || oneIn(d.Rand, 2) {
			manifests += " " + name + "=" + d.sometimes(4, "<=") + pick(d.Rand, d.catalog[name]...).number +
				d.newFlag(3, pick(d.Rand, ",dataPolicy:Retain", ",dataPolicy:Delete")) + d.sometimes(6, ",crdPolicy:Delete") +
				cmp.Or(d.newFlag(3, pick(d.Rand, upgradePolicies...)), d.sometimes(6, ",upgrade:{atomic:false}")) + d.sometimes(5, ",revisionHistoryLimit:1")
		}
	}
	apply := "kubepkg apply -f " + manifestsFile + " --owner walk" + d.sometimes(2, " --prune") + d.newFlag(8, " --delete-data")
	if oneIn(d.Rand, 6) {
		return step{manifests, apply + " --dry-run --write-lock walk.lock", apply + " --lock walk.lock"}
	}
	return step{manifests, apply}
}

// kill stops a command or the operator at a write, and goes on with a different command or with the operator.
func (d *dice) kill() step {
	kinds := []string{killBefore, killAfter}
	if d.operator {
		kinds = append(kinds, killOperatorBefore, killOperatorAfter, killOperatorBefore, killOperatorAfter)
	}
	first := d.command()
	if d.now.packages[d.pkg].exists && oneIn(d.Rand, 4) {
		first = d.failingUpgrade()
	}
	kind, writes := pick(d.Rand, kinds...), 22
	if d.operator && (kind == killBefore || kind == killAfter) {
		writes = 3 // It writes only the intent.
	}
	second := d.command()
	for slices.Equal(second, first) {
		second = d.command()
	}
	if oneIn(d.Rand, 6) {
		second = step{"operator start"}
	}
	return append(spoil(fmt.Sprint("fault ", kind, " ", 1+d.IntN(writes)), first), second...)
}

func (d *dice) toggleOperator() step {
	switch {
	case d.operator:
		return step{pick(d.Rand, "operator stop", "operator kill")}
	case oneIn(d.Rand, 2):
		return d.command()
	}
	return step{"operator start"}
}

// helm installs a whole version where there is none, and else changes one release.
func (d *dice) helm() step {
	var releases []helmRelease
	for _, k := range inOrder(d.now.releases) {
		if release := d.now.releases[k]; strings.HasPrefix(release.name, d.pkg+"-") && !release.uninstalled {
			releases = append(releases, release)
		}
	}
	if len(releases) == 0 {
		return d.helmInstall()
	}
	release := pick(d.Rand, releases...)
	var charts []string
	for _, v := range d.catalog[d.pkg] {
		for _, c := range v.components {
			if c.release == release.name && c.flaw == "" {
				charts = append(charts, c.chartFile())
			}
		}
	}
	line := "helm uninstall " + release.name + d.sometimes(3, " --keep-history")
	switch n := d.IntN(5); {
	case n < 2 && release.revision > 1:
		line = "helm rollback " + release.name
	case n < 4 && len(charts) > 0:
		line = "helm upgrade " + release.name + " " + pick(d.Rand, charts...)
	}
	return d.perhapsCommandAfter(step{line + " -n " + release.namespace})
}

func (d *dice) helmInstall() (s step) {
	for _, c := range d.versionWhere(false).components {
		line := "helm install " + c.release + " " + c.chartFile() + " -n " + c.namespace()
		if c.has(crd) {
			s = slices.Insert(s, 0, line)
		} else {
			s = append(s, line)
		}
	}
	adopt := "kubepkg adopt " + d.pkg
	return append(s, pick(d.Rand, step{adopt}, step{fmt.Sprint("fault ", refuseOne, " ", 1+d.IntN(6)), adopt}, d.kill(), d.command())...)
}

// perhapsCommandAfter lets any command meet a damage that the plain install of check 4 would otherwise mend first.
func (d *dice) perhapsCommandAfter(s step) step {
	if oneIn(d.Rand, 3) {
		return s
	}
	return append(s, d.command()...)
}

func (d *dice) deleteOwn() step {
	state := d.now.packages[d.pkg]
	if !state.exists {
		return d.command()
	}
	targets := []string{
		"packagesources.%GROUP% " + d.pkg,
		"packagerevisions.%GROUP% -l kubepkg.dev/package=" + d.pkg,
		"repositories.%GROUP% main",
		"configmap settings.%GROUP% -n kubepkg-system",
		"crd packages.%GROUP%",
		"crd " + pick(d.Rand, "packagerevisions", "packagesources", "repositories") + ".%GROUP%",
	}
	if len(state.revisions) > 0 {
		targets = append(targets, fmt.Sprintf("packagerevisions.%%GROUP%% --field-selector metadata.name=%s-%d", d.pkg, slices.Max(state.revisions)))
	}
	if oneIn(d.Rand, 5) {
		return d.perhapsCommandAfter(step{"restore"})
	}
	return d.perhapsCommandAfter(step{"kubectl delete " + pick(d.Rand, targets...)})
}

// kubectl edits or deletes a Package, or deletes an object for drift to put back.
func (d *dice) kubectl() step {
	if !d.now.packages[d.pkg].exists {
		return d.command()
	}
	switch row, n := d.rows[d.pkg], d.IntN(6); {
	case n < 2 && row.Ready:
		c := pick(d.Rand, d.catalog.find(d.pkg, row.Version).components...)
		return step{"kubectl delete configmap " + c.release + " -n " + c.namespace(), "kubepkg drift " + d.pkg + " --fix"}
	case n == 2 && !d.released:
		// A wider constraint lets the operator begin an upgrade by itself.
		policy := pick(d.Rand, `{"mode":"Manual"}`, `{"mode":"Auto","maxAttempts":1}`, `{"mode":"Auto","window":null}`)
		widen := fmt.Sprintf(`kubectl patch packages.%%GROUP%% %s --type merge -p {"spec":{"version":"<=%s","upgrade":%s}}`, d.pkg, d.version().number, policy)
		return step{widen, "operator start", "kubectl annotate packages.%GROUP% " + d.pkg + " --overwrite kubepkg.dev/approved=" + d.version().number}
	case n < 4:
		return step{fmt.Sprintf(`kubectl patch packages.%%GROUP%% %s --type merge -p {"spec":{"version":"%s"}}`, d.pkg, d.version().number)}
	case n < 5:
		return step{fmt.Sprintf("kubectl annotate packages.%%GROUP%% %s --overwrite kubepkg.dev/retry=%d", d.pkg, d.Uint32())}
	}
	return step{deletePackage + d.pkg}
}
