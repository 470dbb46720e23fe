package values

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"pgregory.net/rapid"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	values, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func expect(t *testing.T, got map[string]any, want string) {
	t.Helper()
	if text, err := Encode(got); err != nil || string(text) != want {
		t.Errorf("got %s (%v), want %s", text, err, want)
	}
}

func TestMergeKeepsNullsAndDigitsAndLeavesItsLayers(t *testing.T) {
	const low = `{"id":9007199254740993,"limits":{"cpu":1,"memory":"1Gi"},"list":[1,2]}`
	lower := decode(t, low)
	expect(t, Merge(lower, decode(t, `{"limits":{"cpu":null},"list":[3]}`)), `{"id":9007199254740993,"limits":{"cpu":null,"memory":"1Gi"},"list":[3]}`)
	expect(t, lower, low)
}

func anyValues(depth int) *rapid.Generator[map[string]any] {
	kinds := []*rapid.Generator[any]{rapid.Just[any](nil), rapid.Just[any]("x"), rapid.Just[any]([]any{nil, "y"})}
	if depth > 0 {
		kinds = append(kinds, anyValues(depth-1).AsAny())
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b/c", "~1", "", "0"}), rapid.OneOf(kinds...), 0, 3)
}

func TestNullsSurviveBeingSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := anyValues(3).Draw(t, "values")
		if diff := cmp.Diff(values, ApplyNullPaths(SplitNulls(values))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestRedactor(t *testing.T) {
	var r Redactor
	r.AddValues(decode(t, `{"a":["CANARY123"],"b":{"c":"p<a>\"ss\nsecond line"},"d":"http","e":1}`))
	for text, want := range map[string]string{
		"xCANARY123y":                     "x(redacted)y",
		"Q0FOQVJZMTIz":                    Redacted,
		`p\u003ca\u003e\"ss\nsecond line`: Redacted,
		"  second line":                   "  (redacted)",
		"https, http and 1 more":          "https, (redacted) and 1 more",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, prefix := range []string{"u:", "us:", "use:"} {
		if !r.Holds(base64.StdEncoding.EncodeToString([]byte(prefix + "CANARY123@host"))) {
			t.Errorf("missed the secret in base64 after %q", prefix)
		}
	}
	if !r.Holds("1") || r.Holds("12") {
		t.Error("a short secret must count as a whole field, and only so")
	}
	err := r.Error(hint.With(fmt.Errorf("bad CANARY123: %w", io.EOF), "drop CANARY123"))
	if got := fmt.Sprint(err, hint.Of(err)); got != "bad (redacted): EOF [drop (redacted)]" || !errors.Is(err, io.EOF) {
		t.Errorf("got %s", got)
	}
}

func TestTheDocumentsOfAValuesFileMergeInOrder(t *testing.T) {
	got, _, err := Parse("values.yaml", []byte("db: {size: 1, name: a}\n---\ndb: {size: 2}\n"))
	if diff := cmp.Diff(decode(t, `{"db":{"size":2,"name":"a"}}`), got); err != nil || diff != "" {
		t.Errorf("got %v, and:\n%s", err, diff)
	}
	for _, bad := range []string{"a: [", "- a list"} {
		if _, _, err := Parse("values.yaml", []byte(bad)); !strings.Contains(fmt.Sprint(err), "values.yaml") {
			t.Errorf("%q gave %v, which does not name the file", bad, err)
		}
	}
}

func TestDigestCoversTheMergedValues(t *testing.T) {
	digest := func(passed, own string) string {
		sum, err := Digest([]byte(passed), api.ComponentOverride{Values: &apiextensionsv1.JSON{Raw: []byte(own)}})
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	want := digest("", `{"a":1,"b":2}`)
	if digest(`{"b":2,"a":0}`, `{"a":1.0}`) != want {
		t.Error("the same values have another digest when some are passed")
	}
	if digest(`{"a":1,"b":2}`, `{"a":3}`) == want {
		t.Error("the Package's own values do not change the digest")
	}
}

func BenchmarkRedactingManySecrets(b *testing.B) {
	for _, count := range []int{2500, 25000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			var redactor Redactor
			lines := make([]string, count)
			for i := range lines {
				lines[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(strconv.Itoa(i))))
			}
			redactor.Add(lines...)
			for b.Loop() {
				for _, line := range lines {
					redactor.Text(line)
				}
			}
		})
	}
}
