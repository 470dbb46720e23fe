package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	contentchart "github.com/kubepkg/kubepkg/internal/install/content/chart"
)

const endless = `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`

func chartOf(name, template string) *chart.Chart {
	return &chart.Chart{
		Metadata:  &chart.Metadata{Name: name, Version: "1.0.0", APIVersion: "v2"},
		Templates: []*chart.File{{Name: "templates/x.yaml", Data: []byte(template)}},
		Files:     []*chart.File{{Name: "note.txt", Data: []byte("of " + name)}},
	}
}

func jobOf(t *testing.T, c *chart.Chart, values map[string]any) Job {
	t.Helper()
	top, err := chartutil.ToRenderValues(c, values, chartutil.ReleaseOptions{Name: "r", Revision: 2, IsUpgrade: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Job{Chart: c, Top: top}
}

func TestTemplatesSeeWhatTheyWouldInTheProcess(t *testing.T) {
	const shows = `{{ range $k, $v := .Values }}{{ $k }} {{ printf "%T" $v }} {{ toJson $v }} {{ end }}{{ printf "%T" .Values }}
{{ toJson .Release }} {{ toJson .Chart }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "v1" }} {{ .Files.Get "note.txt" }}`
	job := func() Job {
		parent := chartOf("parent", shows)
		parent.AddDependency(chartOf("child", `{{ $_ := set .Values.global.inner "by" "child" }}`+shows))
		return jobOf(t, parent, contentchart.ForTemplates(map[string]any{
			"null": nil, "none": []any{}, "empty": map[string]any{}, "zero": json.Number("0"), "large": json.Number("12345678"), "no": false, "blank": "",
			"huge": json.Number("9007199254740993"), "vast": json.Number("1e999"), "list": []any{nil, "a"}, "global": map[string]any{"inner": map[string]any{}},
		}, nil))
	}
	inside := job()
	want, err := engine.Render(inside.Chart, inside.Top)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Render(t.Context(), job()); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestLookupsAreAnsweredByTheParent(t *testing.T) {
	outage := errors.New("no answer")
	lookup := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found := map[string]any{"asked": strings.Join([]string{apiVersion, kind, namespace, name}, "|"), "count": int64(3)}
		return map[string]map[string]any{"there": found, "": {"items": []any{found}}}[name], map[string]error{"broken": outage}[name]
	}
	job := jobOf(t, chartOf("c", `{{ lookup "v1" "Pod" "n" "there" }} {{ lookup "v1" "Pod" "n" "gone" }} {{ lookup "v1" "Pod" "" "" }}`), nil)
	job.Lookup = lookup
	const want = "map[asked:v1|Pod|n|there count:3] map[] map[items:[map[asked:v1|Pod|| count:3]]]"
	if got, err := Render(t.Context(), job); err != nil || got["c/templates/x.yaml"] != want {
		t.Errorf("got %v, %v", got, err)
	}
	job = jobOf(t, chartOf("c", `{{ lookup "v1" "Pod" "n" "broken" }}`), nil)
	job.Lookup = lookup
	if _, err := Render(t.Context(), job); !errors.Is(err, outage) {
		t.Errorf("got %v", err)
	}
}

func TestEachLimitStopsOnlyItsOwnChart(t *testing.T) {
	for template, want := range map[string]string{
		endless:                                 "more than 500ms of processor time",
		`{{ range until 2000000000 }}{{ end }}`: "more than 96 MiB of memory",
		`{{ repeat 100000000000 "x" }}`:         "more than 96 MiB of memory",
		`{{ repeat 2000000 "x" }}`:              "more than 1 MiB",
		`{{ repeat 20 "\n---" }}`:               "more than 10 documents",
		`{{ range until 9 }}{{ lookup "v1" "Pod" "n" "p" }}{{ end }}`: "more than 5 lookups",
	} {
		job := jobOf(t, chartOf("c", template), nil)
		job.Limits = Limits{Time: time.Minute, Memory: 96 << 20, Output: 1 << 20, Documents: 10, Lookups: 5}
		if template == endless {
			job.Limits.Time = 500 * time.Millisecond
		}
		job.Lookup = func(_, _, _, _ string) (map[string]any, error) { return nil, nil }
		if _, err := Render(t.Context(), job); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", template, err, want)
		}
		if files, err := Render(t.Context(), jobOf(t, chartOf("c", "fine"), nil)); err != nil || len(files) != 1 {
			t.Errorf("after %s: got %v, %v", template, files, err)
		}
	}
}

func TestChartsThatLoopKeepNoOtherWaitingAndCanBeStopped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var looping, begun sync.WaitGroup
	for range cap(quickLane) + cap(slowLane) + 1 {
		job := jobOf(t, chartOf("c", `{{ lookup "v1" "Pod" "n" "p" }}`+endless), nil)
		begun.Add(1)
		begin := sync.OnceFunc(begun.Done)
		job.Lookup = func(_, _, _, _ string) (map[string]any, error) { begin(); return nil, nil }
		looping.Go(func() {
			if _, err := Render(ctx, job); !errors.Is(err, context.Canceled) {
				t.Errorf("a loop ended with %v", err)
			}
		})
	}
	begun.Wait()
	if _, err := Render(t.Context(), jobOf(t, chartOf("c", "fine"), nil)); err != nil {
		t.Error(err)
	}
	stop()
	looping.Wait()
}

func TestATemplateThatCallsItselfGetsAShortError(t *testing.T) {
	_, err := Render(t.Context(), jobOf(t, chartOf("c", `{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), nil))
	if text := fmt.Sprint(err); len(text) > 600 || !strings.Contains(text, "more calls") || !strings.Contains(text, "nested reference name: a") {
		t.Errorf("got %s", text)
	}
}
