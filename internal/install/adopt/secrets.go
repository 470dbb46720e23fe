package adopt

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// shortestPart is the length from which a value counts as secret if it is only a part of a Secret's entry.
const shortestPart = 6

var (
	// secretKey matches the end of a key in lower case, without its separators.
	secretKey = regexp.MustCompile(`(password|passwd|passphrase|pass|pwd|secret|token|credentials?|(api|access|secret|private|encryption|license|signing|master|auth|cookie|session)key|dsn)s?$`)
	// referenceKey matches a key that only names a Secret.
	referenceKey = regexp.MustCompile(`^existing|pullsecrets?$`)
	separators   = regexp.MustCompile(`[^a-z0-9]`)
	// secretText matches a URL with a password, a private key, and a password in a query, a configuration file or a command line.
	secretText = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY|(?i)(password|passwd|pwd|token|api_?key)"?[ \t]*[=:][ \t]*"?[^\s"${]|--(requirepass|password)([= ]|$)`)
)

// SplitSecrets takes out of a release's values those that look secret, or that its chart has put into a Secret.
// A list is never split, since a later layer of values would replace the rest of it. Without a release, only their looks count.
func SplitSecrets(table map[string]any, rel *release.Release) (plain, secret map[string]any) {
	return newSecrecy(rel).split(table)
}

// secrecy is what a release's objects tell about its values.
type secrecy struct {
	// entries are the contents of its Secrets.
	entries []string
	// names are those of its objects and namespaces, which anyone can see.
	names []string
}

func newSecrecy(rel *release.Release) secrecy {
	if rel == nil {
		return secrecy{}
	}
	objects, s := slices.Clone(rel.Objects), secrecy{names: []string{rel.Name, rel.Namespace}}
	for _, hook := range rel.Hooks {
		objects = append(objects, hook.Object)
	}
	for _, obj := range objects {
		s.names = append(s.names, obj.GetName())
		if !object.IsSecret(obj) {
			continue
		}
		data, _, _ := unstructured.NestedNullCoercingStringMap(merge.WithSecretData(obj).Object, "data")
		for _, encoded := range data {
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // What is not base64 is still compared as it stands.
			s.entries = append(s.entries, encoded, string(decoded))
		}
	}
	return s
}

func (s secrecy) split(table map[string]any) (plain, secret map[string]any) {
	plain, secret = map[string]any{}, map[string]any{}
	for key, value := range table {
		switch inner, isMap := value.(map[string]any); {
		case !s.holds(key, value):
			plain[key] = value
		case !isMap:
			secret[key] = value
		default:
			rest, hidden := s.split(inner)
			if len(hidden) == 0 {
				// Only its keys together show the secret.
				rest, hidden = nil, inner
			}
			if secret[key] = hidden; len(rest) > 0 {
				plain[key] = rest
			}
		}
	}
	return plain, secret
}

// holds reports whether there is a secret in the value of a key.
func (s secrecy) holds(key string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		// An entry of env is called what its name says.
		if name, named := value["name"].(string); named && s.holds(name, value["value"]) {
			return true
		}
		return slices.ContainsFunc(slices.Collect(maps.Keys(value)), func(inner string) bool { return s.holds(inner, value[inner]) })
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return s.holds(key, item) })
	case json.Number:
		return looksSecret(key) || len(value) >= shortestPart && s.inSecret(string(value))
	case string:
		isPublic := slices.ContainsFunc(s.names, func(name string) bool { return strings.Contains(name, value) })
		return value != "" && (looksSecret(key) || secretText.MatchString(value) || !isPublic && s.inSecret(value))
	}
	return false
}

func looksSecret(key string) bool {
	key = separators.ReplaceAllString(strings.ToLower(key), "")
	return secretKey.MatchString(key) && !referenceKey.MatchString(key)
}

func (s secrecy) inSecret(text string) bool {
	// A chart may indent a text of several lines.
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if slices.ContainsFunc(s.entries, func(entry string) bool {
			return entry == text || len(line) >= shortestPart && strings.Contains(entry, line)
		}) {
			return true
		}
	}
	return false
}
