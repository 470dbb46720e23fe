package hint

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestHintsSurviveWrappingAndAreGivenOnce(t *testing.T) {
	cause := errors.New("cause")
	inner := With(cause, "try %d", 2)
	err := With(fmt.Errorf("context: %w", errors.Join(inner, inner, With(cause, ""))), "try 1")
	if got := Of(err); !slices.Equal(got, []string{"try 1", "try 2"}) || !errors.Is(err, cause) {
		t.Errorf("%v has the hints %q", err, got)
	}
	if With(nil, "try") != nil {
		t.Error("a hint made an error of nothing")
	}
}

func TestSuggestions(t *testing.T) {
	known := []string{"shop", "stop", "postgres", "cert-manager", "cert-manager-crds"}
	for typed, want := range map[string]string{
		"shpo":     "did you mean shop?",
		"Postgres": "did you mean postgres?",
		"cert":     "did you mean cert-manager or cert-manager-crds?",
		"redis":    "",
		"top":      "",
	} {
		if got := DidYouMean(typed, known); got != want {
			t.Errorf("for %s: %q, want %q", typed, got, want)
		}
	}
}

func TestCommandsAreRenamedAndProseIsNot(t *testing.T) {
	for text, want := range map[string]string{
		"`kubepkg remove shop` makes room":               "`kubectl pkg remove shop` makes room",
		"then run: kubepkg build x":                      "then run: kubectl pkg build x",
		"  kubepkg search\n  kubepkg crds | kubectl get": "  kubectl pkg search\n  kubectl pkg crds | kubectl get",
		"kubepkg needs the right to watch":               "kubepkg needs the right to watch",
		"a newer kubepkg wrote `kubepkg.dev/v2`":         "a newer kubepkg wrote `kubepkg.dev/v2`",
	} {
		if got := AsProgram(text, "kubectl pkg"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
