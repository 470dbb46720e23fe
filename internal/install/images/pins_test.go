package images

import (
	"strings"
	"testing"
)

func TestSuperseded(t *testing.T) {
	a, b := "@sha256:"+strings.Repeat("a", 64), "@sha256:"+strings.Repeat("b", 64)
	for _, c := range []struct{ listed, used, want string }{
		{"app:1" + a, "app:2", "app:1" + a},
		{"app:1", "docker.io/library/app:2", "app:1"},
		{"app:1" + a, "app:1" + b, "app:1" + a},
		{"app:1" + a, "app:1", ""},
		{"app:1" + a, "app" + a, ""},
		{"app:1", "app:1" + a, ""},
		{"app:latest" + a, "app", ""},
		{"app:1" + a + " app:2" + b, "app:1 app:2", ""},
		{"operand:1" + a, "app:2", ""},
	} {
		if got := strings.Join(Superseded(strings.Fields(c.listed), strings.Fields(c.used)), " "); got != c.want {
			t.Errorf("%s beside %s: got %q, want %q", c.listed, c.used, got, c.want)
		}
	}
}
