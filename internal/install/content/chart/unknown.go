package chart

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// UnknownKey is a key of a user's values that the chart makes no use of.
type UnknownKey struct {
	// Path is as --set takes it.
	Path string
	// Similar are the paths of the chart's keys that may have been meant.
	Similar []string
	// Dropped says that the earlier defaults had it.
	Dropped bool
}

var (
	// offeredKey matches a key that values.yaml has in a comment.
	offeredKey = regexp.MustCompile(`(?m)#[ \t#-]*["']?([\w./-]+)["']?:`)
	schemaKey  = regexp.MustCompile(`"([^"\\]+)"\s*:\s*\{`)
)

// UnknownKeys finds the keys that are neither among the defaults nor read by a template. Where it cannot tell, it says nothing.
// earlier are the defaults of the chart that runs, or nil.
func (c *Chart) UnknownKeys(supplied, earlier map[string]any) []UnknownKey {
	k := &keyFinder{chart: c.loaded, supplied: supplied, tops: map[string]bool{}}
	k.find(nil, supplied, k.defaultsOf(c.loaded, nil), earlier)
	return k.unknown
}

type keyFinder struct {
	chart    *helmchart.Chart
	supplied map[string]any
	// tops has the pathKey of the chart and of each subchart.
	tops map[string]bool
	// reads and offered are filled when the first key is in doubt, since most plans have none.
	reads   *reads
	offered map[string]bool
	unknown []UnknownKey
}

// eachSubchart visits a subchart under each name that its values have.
func eachSubchart(c *helmchart.Chart, visit func(name string, subchart *helmchart.Chart)) {
	for _, subchart := range c.Dependencies() {
		listed := false
		for _, dependency := range c.Metadata.Dependencies {
			if dependency != nil && dependency.Name == subchart.Name() {
				listed = true
				visit(cmp.Or(dependency.Alias, dependency.Name), subchart)
			}
		}
		if !listed {
			visit(subchart.Name(), subchart)
		}
	}
}

// defaultsOf includes the subcharts that are switched off, whose values are no mistake.
func (k *keyFinder) defaultsOf(c *helmchart.Chart, place []string) map[string]any {
	k.tops[pathKey(place)] = true
	below := map[string]any{}
	eachSubchart(c, func(name string, subchart *helmchart.Chart) {
		below[name] = k.defaultsOf(subchart, append(slices.Clip(place), name))
	})
	return values.Merge(below, c.Values)
}

func (k *keyFinder) scanChart(c *helmchart.Chart, places [][]string) {
	own := places[len(places)-1:]
	for _, file := range slices.Concat(c.Templates, c.Files) {
		// A helper may be given the values of any chart above.
		if strings.HasPrefix(path.Base(file.Name), "_") {
			k.reads.scan(string(file.Data), places)
		} else {
			k.reads.scan(string(file.Data), own)
		}
	}
	k.scanValues(c.Values, places)
	for _, file := range c.Raw {
		if file.Name == valuesFile {
			k.offer(offeredKey, file.Data)
		}
	}
	k.offer(schemaKey, c.Schema)
	for _, dependency := range c.Metadata.Dependencies {
		for condition := range strings.SplitSeq(dependency.Condition, ",") {
			(&scanner{reads: k.reads, prefixes: own}).note([]chain{strings.Split("Values."+strings.TrimSpace(condition), ".")}, byField)
		}
	}
	eachSubchart(c, func(name string, subchart *helmchart.Chart) {
		k.scanChart(subchart, append(slices.Clip(places), append(slices.Clip(own[0]), name)))
	})
}

// scanValues reads the values that a chart may pass through tpl.
func (k *keyFinder) scanValues(table map[string]any, places [][]string) {
	for _, value := range values.Leaves(table) {
		if text, is := value.(string); is {
			k.reads.scan(text, places)
		}
	}
}

func (k *keyFinder) offer(pattern *regexp.Regexp, text []byte) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		k.offered[string(match[1])] = true
	}
}

func (k *keyFinder) find(place []string, supplied, defaults, earlier map[string]any) {
	isTop := k.tops[pathKey(place)]
	for _, key := range slices.Sorted(maps.Keys(supplied)) {
		inner, _ := supplied[key].(map[string]any)
		byDefault, isDefault := defaults[key]
		innerDefaults, _ := byDefault.(map[string]any)
		was, wasDefault := earlier[key]
		switch below := append(slices.Clip(place), key); {
		case isTop && (key == "global" || key == "tags" || holdsAnchors(key)):
		case !isDefault:
			k.judge(place, key, defaults, wasDefault)
		case len(innerDefaults) > 0 || k.tops[pathKey(below)]:
			innerEarlier, _ := was.(map[string]any)
			k.find(below, inner, innerDefaults, innerEarlier)
		}
	}
}

// holdsAnchors reports whether a key is named as people name those that only YAML's aliases refer to.
func holdsAnchors(key string) bool {
	return strings.HasPrefix(key, "x-") || strings.HasPrefix(key, "_") || strings.HasPrefix(key, ".")
}

func (k *keyFinder) judge(place []string, key string, siblings map[string]any, dropped bool) {
	if k.reads == nil {
		k.reads, k.offered = &reads{paths: map[string]use{}, names: map[string]use{}}, map[string]bool{}
		k.scanChart(k.chart, [][]string{nil})
		k.scanValues(k.supplied, [][]string{nil})
	}
	above := k.reads.paths[""]
	for end := range place {
		above = max(above, k.reads.paths[pathKey(place[:end+1])], k.reads.names[place[end]])
	}
	if above == whole || k.reads.paths[pathKey(append(slices.Clip(place), key))] > 0 || k.reads.names[key] > 0 {
		return
	}
	found := UnknownKey{Path: setPath(place, key), Dropped: dropped}
	for _, name := range hint.Similar(key, slices.Sorted(maps.Keys(siblings))) {
		found.Similar = append(found.Similar, setPath(place, name))
	}
	// A helper may print all that it is given, so there only a near miss counts.
	if dropped || !k.offered[key] && (above != passedOn || len(found.Similar) > 0) {
		k.unknown = append(k.unknown, found)
	}
}

func setPath(place []string, key string) string {
	steps := append(slices.Clone(place), key)
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(step, ".", `\.`)
	}
	return strings.Join(steps, ".")
}
