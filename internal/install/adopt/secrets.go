package adopt

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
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
	// secretTable matches a key whose map most often becomes a Secret's data, and aboutSecret a key in there that only describes it.
	secretTable = regexp.MustCompile(`^((extra|env)?secrets|credentials|secret(env|envs|envvars|vars|data|values|files)|envsecret)$`)
	aboutSecret = regexp.MustCompile(`^(name|namespace|key|kind|type|provider|backend|mode|labels|annotations)$|^existing|(name|path|ref)$`)
	separators  = regexp.MustCompile(`[^a-z0-9]`)
	// secretText matches a URL with a password, a private key, and a password in a query, a configuration file or a command line.
	secretText = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY|(?i)(password|passwd|pwd|token|api_?key)"?[ \t]*[=:][ \t]*"?[^\s"${]|--(requirepass|password)([= ]|$)`)
)

// SplitSecrets takes out of a release's values those that look secret, or that its chart has put into a Secret.
// A list is never split, since a later layer of values would replace the rest of it. Without a release, only their looks count.
// A value is also secret if it holds one of the texts that are known to be.
func SplitSecrets(table map[string]any, rel *release.Release, known ...string) (plain, secret map[string]any) {
	// What looks secret always counts, so that the Secret which is made of a release has all that an importer without it has left out.
	plain, byLooks := secrecy{known: known}.split("", table)
	if rel == nil {
		return plain, byLooks
	}
	plain, secret = newSecrecy(rel).split("", plain)
	return plain, values.Merge(byLooks, secret)
}

// secrecy is what a release's objects tell about its values.
type secrecy struct {
	// entries are the contents of its Secrets.
	entries []string
	// names are those of its objects and namespaces, which anyone can see.
	names []string
	// known are texts that come from encrypted files.
	known []string

	// nearSecret says that a key above the value at hand has that word in it, and inData that the value is in a Secret's data by its looks.
	nearSecret, inData bool
}

// below is for the entry with the key inner, of the map under key.
func (s secrecy) below(key, inner string) secrecy {
	key, inner = plainKey(key), plainKey(inner)
	s.nearSecret = s.nearSecret || strings.Contains(key, "secret") && !referenceKey.MatchString(key) && !strings.Contains(key, "external")
	isData := s.nearSecret && (key == "data" || key == "stringdata")
	s.inData = isData || secretTable.MatchString(key) && !aboutSecret.MatchString(inner)
	return s
}

func newSecrecy(rel *release.Release) secrecy {
	objects, s := slices.Concat(rel.Objects, release.ObjectsOf(rel.Hooks)), secrecy{names: []string{rel.Name, rel.Namespace}}
	for _, obj := range objects {
		s.names = append(s.names, obj.GetName())
		if !object.IsSecret(obj) {
			continue
		}
		for _, encoded := range object.SecretData(obj) {
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // What is not base64 is still compared as it stands.
			s.entries = append(s.entries, encoded, string(decoded))
		}
	}
	return s
}

func (s secrecy) split(above string, table map[string]any) (plain, secret map[string]any) {
	plain, secret = map[string]any{}, map[string]any{}
	for key, value := range table {
		s := s.below(above, key)
		switch inner, isMap := value.(map[string]any); {
		case !s.holds(key, value):
			plain[key] = value
		case !isMap:
			secret[key] = value
		default:
			rest, hidden := s.split(key, inner)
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
		return slices.ContainsFunc(slices.Collect(maps.Keys(value)), func(inner string) bool { return s.below(key, inner).holds(inner, value[inner]) })
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return s.holds(key, item) })
	case json.Number:
		return looksSecret(key) || s.hasKnown(string(value)) || len(value) >= shortestPart && s.inSecret(string(value))
	case string:
		isPublic := slices.ContainsFunc(s.names, func(name string) bool { return strings.Contains(name, value) })
		return value != "" && (s.inData || looksSecret(key) || secretText.MatchString(value) || s.hasKnown(value) || !isPublic && s.inSecret(value))
	}
	return false
}

func plainKey(key string) string { return separators.ReplaceAllString(strings.ToLower(key), "") }

func looksSecret(key string) bool {
	key = plainKey(key)
	return secretKey.MatchString(key) && !referenceKey.MatchString(key)
}

// hasKnown also finds a text that a template has put into a longer one, indented, or encoded.
func (s secrecy) hasKnown(text string) bool {
	return slices.ContainsFunc(s.known, func(known string) bool {
		parts := append(strings.Split(known, "\n"), base64.StdEncoding.EncodeToString([]byte(known)))
		return text == known || slices.ContainsFunc(parts, func(part string) bool {
			part = strings.TrimSpace(part)
			return len(part) >= shortestPart && strings.Contains(text, part)
		})
	})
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
