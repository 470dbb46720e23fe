package adopt

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

func TestSplitSecrets(t *testing.T) {
	rel := &release.Release{Objects: []*unstructured.Unstructured{{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "postgres-auth"},
		"stringData": map[string]any{"pin": "x1", "user": "postgres", "config": "mode: fast\nseed: |\n  first-line\n  second-line"},
	}}}}
	for _, c := range []struct{ name, values, secret string }{
		{"by key", `{"auth":{"rootPassword":"a","user":"b"},"API_KEY":1}`, `{"API_KEY":1,"auth":{"rootPassword":"a"}}`},
		{"a reference or a switch", `{"existingSecret":"a","secretName":"b","imagePullSecrets":["c"],"usePassword":true,"token":""}`, `{}`},
		{"by its form", `{"db":"postgres://me:pw@db/x","site":"https://example.test:80/a@b"}`, `{"db":"postgres://me:pw@db/x"}`},
		{"inside a text", `{"a":"jdbc:x://db?password=1","b":"[db]\npassword = 2","c":["--requirepass","3"],"d":"password: ${PASSWORD}"}`, `{"a":"jdbc:x://db?password=1","b":"[db]\npassword = 2","c":["--requirepass","3"]}`},
		{"an entry of a Secret", `{"a":"x1","b":"x"}`, `{"a":"x1"}`},
		{"a part of one", `{"a":"first-line\nsecond-line\n","b":"fast"}`, `{"a":"first-line\nsecond-line\n"}`},
		{"what a name gives away", `{"user":"postgres"}`, `{}`},
		{"a list goes whole", `{"env":[{"name":"A","value":"1"},{"name":"DB_PASS","value":"2"}],"args":["a"]}`, `{"env":[{"name":"A","value":"1"},{"name":"DB_PASS","value":"2"}]}`},
		{"so does a named value", `{"extra":{"name":"TOKEN","value":"2"}}`, `{"extra":{"name":"TOKEN","value":"2"}}`},
		{"nulls and empty maps stay", `{"password":null,"tokens":{}}`, `{}`},
	} {
		all, err := values.Decode([]byte(c.values))
		if err != nil {
			t.Fatal(err)
		}
		plain, secret := SplitSecrets(all, rel)
		got, _ := values.Encode(secret)
		whole, _ := values.Encode(all)
		if again, _ := values.Encode(values.Merge(secret, plain)); string(got) != c.secret || string(again) != string(whole) {
			t.Errorf("%s: %s is secret, want %s; merged again they are %s", c.name, got, c.secret, again)
		}
	}
}
