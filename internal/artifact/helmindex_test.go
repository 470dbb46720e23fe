package artifact

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAVersionIsFoundInAnySpelling(t *testing.T) {
	for _, c := range []struct{ asked, entries, want string }{
		{"1.10.0", "1.9 1.10", "1.10"},
		{"1.10", "1.10.0", "1.10.0"},
		{"2.0.0", "v2", "v2"},
		{"1.0.0", "v1.0.0 1.0 1.0.0", "1.0.0"},
		{"1.0.0", "1.0.0+a 1.0 1.0.0+b", "1.0"},
		{"1.0.0", "1.0.0+b 1.0.0+a", "1.0.0+b"},
		{"1.0.0+a", "1.0.0+b 1.0.0", ""},
		{"1.0.0", "1.0.0-rc.1", ""},
		{"1.10", "1.10.3", ""},
		{"nightly", "1.0.0 vnightly", "vnightly"},
	} {
		index := "entries:\n  app:\n"
		for version := range strings.FieldsSeq(c.entries) {
			index += fmt.Sprintf("  - {version: %q, urls: [%[1]q]}\n", version)
		}
		if got, err := findChart([]byte(index), ChartRef{Name: "app", Version: c.asked}); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s among %s: got %q, %v, want %q", c.asked, c.entries, got, err, c.want)
		}
	}
}

func TestAHelmIndexLinksIntoARegistry(t *testing.T) {
	t.Parallel()
	place, archive := ociURL(serve(t, newRegistry().ServeHTTP))+"/app", chartArchive("app", "x")
	digest := must(newClient(t, Options{}).push(t.Context(), must(ParseOCI(place+":1.0.0_up2")), packed{
		config: blobOf(chartConfigType, []byte("{}")),
		layers: []blob{blobOf(ChartLayerType, archive.Data), blobOf(provenanceLayerType, []byte("signed"))},
	}))
	for _, link := range []string{place, place + ":1.0.0+up2", place + ":1.0.0_up2", place + "@" + digest} {
		index := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "entries:\n  app:\n  - {version: 1.0.0+up2, urls: [%q]}\n", link)
		})
		client, chart := newClient(t, Options{}), ChartRef{Repository: index.URL, Name: "app", Version: "1.0.0+up2"}
		if _, got, err := client.Chart(t.Context(), chart); got != Digest(archive.Data) {
			t.Errorf("%s: %v", link, err)
		}
		if got, err := client.Provenance(t.Context(), chart); string(got) != "signed" {
			t.Errorf("the provenance of %s: %v", link, err)
		}
	}
}
