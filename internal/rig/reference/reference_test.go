package reference

import (
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write the references again")

func TestTheReferencesAreCurrent(t *testing.T) {
	fields, err := API()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"docs/cli.md": CLI(), "docs/api.md": fields} {
		path := "../../../" + name
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is stale; run `make generate`", name)
		}
	}
}
