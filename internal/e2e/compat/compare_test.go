//go:build unix

package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A correction is a released result that is different today on purpose.
type correction struct {
	// subject is the start of a command line, or the name of a stored object. where is a flag or a JSON path.
	// Both are patterns of path.Match.
	subject, where string
	why            string
}

// corrections never excuses a JSON key that is gone or has another type.
var corrections = []correction{
	{subject: "sbom", where: ".dependencies", why: "charts and images have no entry, since what they depend on is unknown"},
	{subject: "operator run", where: "--webhook-*", why: "these flags were refused, and now have the defaults of kubepkg 1.3"},
	{subject: "operator run", where: "--image-policy-exclude", why: "so has this one"},
	{subject: "operator run", where: "--registry-secret", why: "it took text that cannot name a Secret, and then failed at each fetch"},
	{subject: "render", where: "--format", why: "it had to be given, and now has a default"},
	{subject: "crds", where: "*.additionalPrinterColumns", why: "kubectl get packages also shows the health"},
	{subject: "crds", where: "*.annotations.kubepkg.dev_schema", why: "the number rises whenever the CRDs gain a field"},
	{subject: "crds", where: "*.chart.properties.repository.pattern", why: "it also admits cluster://, where local content is stored"},
	{subject: "*", where: ".PackageRevision:shop-[34].*.kubepkg.dev_desired-digest", why: "it covers the Package's spec, which now notes that a number came from --set"},
	{subject: "*", where: ".Package:shop.*.kubepkg.dev_hold.spec", why: "it is the digest of that same spec"},
	{subject: "*", where: ".Package*:cart*.status*.message", why: "the message of a failure goes on to name the next step"},
}

// A difference is a place where today's program does not do what the released one did.
type difference struct{ where, what string }

const (
	keyIsGone   = "the key is gone"
	typeChanged = "the type changed"
)

func (c correction) excuses(subject string, d difference) bool {
	if d.what == keyIsGone || strings.HasPrefix(d.what, typeChanged) {
		return false
	}
	words := strings.Fields(subject)
	start := strings.Join(words[:min(len(words), len(strings.Fields(c.subject)))], " ")
	return matches(c.subject, start) && matches(c.where, d.where)
}

func matches(pattern, text string) bool {
	matched, err := path.Match(pattern, text)
	return err == nil && matched
}

func reportBreaks(t testing.TB, subject string, differences []difference) {
	t.Helper()
	for _, d := range differences {
		i := slices.IndexFunc(corrections, func(c correction) bool { return c.excuses(subject, d) })
		if i < 0 {
			t.Errorf("%s: %s: %s", subject, d.where, d.what)
		} else {
			t.Logf("%s: %s is corrected: %s", subject, d.where, corrections[i].why)
		}
	}
}

// decodeJSON keeps the digits of numbers.
func decodeJSON(t testing.TB, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return value
}

// compareJSON lists what of the released value is not in today's, which may have more keys.
// At the paths that match a pattern in varying, only the types must agree.
func compareJSON(where string, released, today any, varying []string) []difference {
	if reflect.TypeOf(released) != reflect.TypeOf(today) {
		return []difference{{where, fmt.Sprintf("%s: it was %#v, and is %#v", typeChanged, released, today)}}
	}
	var differences []difference
	switch released := released.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(released)) {
			// A slash would stop the * of a pattern.
			inner := where + "." + strings.ReplaceAll(key, "/", "_")
			if value, present := today.(map[string]any)[key]; present {
				differences = append(differences, compareJSON(inner, released[key], value, varying)...)
			} else {
				differences = append(differences, difference{inner, keyIsGone})
			}
		}
	case []any:
		today := today.([]any)
		if len(today) != len(released) {
			return []difference{{where, fmt.Sprintf("it was %v, and is %v", released, today)}}
		}
		for i := range released {
			differences = append(differences, compareJSON(fmt.Sprintf("%s.%d", where, i), released[i], today[i], varying)...)
		}
	default:
		if released != today && !slices.ContainsFunc(varying, func(pattern string) bool { return matches(pattern, where) }) {
			return []difference{{where, fmt.Sprintf("it was %#v, and is %#v", released, today)}}
		}
	}
	return differences
}

func TestJSONMayOnlyGainKeys(t *testing.T) {
	for _, test := range []struct {
		name, released, today, want string
	}{
		{"the same", `{"a":[1,{"b":null}]}`, `{"a":[1,{"b":null}]}`, ""},
		{"a new key", `[{"a":1}]`, `[{"a":1,"b":2}]`, ""},
		{"a lost key", `[{"a":1,"b":false}]`, `[{"a":1}]`, ".0.b"},
		{"another value", `{"a":9007199254740993}`, `{"a":9007199254740992}`, ".a"},
		{"a number as text", `{"a":1}`, `{"a":"1"}`, ".a"},
		{"null for an empty list", `{"a":[]}`, `{"a":null}`, ".a"},
		{"a longer list", `{"a":[1]}`, `{"a":[1,2]}`, ".a"},
		{"a value that varies", `{"x/y":{"time":"1"}}`, `{"x/y":{"time":"2"}}`, ""},
		{"a value that varies in type", `{"time":"1"}`, `{"time":1}`, ".time"},
		{"a value that varies and is lost", `{"time":"1"}`, `{}`, ".time"},
	} {
		var got []string
		for _, d := range compareJSON("", decodeJSON(t, test.released), decodeJSON(t, test.today), []string{"*.time"}) {
			got = append(got, d.where)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: the differences are at %q, want %q", test.name, got, test.want)
		}
	}
}

func TestACorrectionExcusesOnlyItsOwnValues(t *testing.T) {
	c := correction{subject: "plan", where: ".changes.*.reason"}
	for _, test := range []struct {
		subject string
		found   difference
		want    bool
	}{
		{"plan shop --diff", difference{".changes.0.reason", "it was a, and is b"}, true},
		{"list", difference{".changes.0.reason", "it was a, and is b"}, false},
		{"plan shop", difference{".changes.0.action", "it was a, and is b"}, false},
		{"plan shop", difference{".changes.0.reason", keyIsGone}, false},
		{"plan shop", difference{".changes.0.reason", typeChanged + ": it was 1"}, false},
	} {
		if got := c.excuses(test.subject, test.found); got != test.want {
			t.Errorf("%s, %v: excused is %t", test.subject, test.found, got)
		}
	}
}
