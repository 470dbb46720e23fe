package values

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Redacted stands in for a secret.
const Redacted = "(redacted)"

const (
	// Redacting "1" or "yes" wherever it occurs would ruin a text and reveal the secret.
	shortestSecret = 4
	// A secret below this length, such as "http", is blanked only where it is a whole word.
	shortestInsideWord = 8
)

// Redactor blanks secrets in text: as they are, quoted, escaped for a URL, and in base64.
// The zero value is ready, a nil one blanks nothing, and both are safe for concurrent use.
type Redactor struct {
	mu    sync.RWMutex
	exact map[string]bool
	forms map[string]bool
	// lengths has those of the forms, by their first bytes, so that a search does not try every form.
	lengths map[string][]int
	// doubtful are the secrets that may well be harmless.
	doubtful map[string]bool
}

// AddAll adds the secrets that another Redactor knows.
func (r *Redactor) AddAll(other *Redactor) {
	other.mu.RLock()
	defer other.mu.RUnlock()
	r.Add()
	r.mu.Lock()
	defer r.mu.Unlock()
	for form := range other.forms {
		r.addForm(form)
	}
	for secret := range other.exact {
		r.doubtful[secret] = other.doubtful[secret] && (r.doubtful[secret] || !r.exact[secret])
	}
	maps.Copy(r.exact, other.exact)
}

// AddPlatformValues is AddValues for the cluster's own values, which mix passwords with names and domains.
func (r *Redactor) AddPlatformValues(values map[string]any) {
	if r == nil {
		return
	}
	var own Redactor
	own.Add()
	own.AddValues(values)
	own.doubtful = maps.Clone(own.exact)
	r.AddAll(&own)
}

// Publish stops blanking the platform values that are part of an object's name, which anybody in the cluster can see.
func (r *Redactor) Publish(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for value, isDoubtful := range r.doubtful {
		if isDoubtful && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, value) }) {
			delete(r.exact, value)
			delete(r.forms, value)
		}
	}
}

// AddValues adds every string and number in values.
func (r *Redactor) AddValues(values map[string]any) {
	for _, value := range values {
		r.addValue(value)
	}
}

func (r *Redactor) addValue(value any) {
	switch value := value.(type) {
	case map[string]any:
		r.AddValues(value)
	case []any:
		for _, item := range value {
			r.addValue(item)
		}
	case string:
		r.Add(value)
	case json.Number:
		r.Add(string(value))
		if float, err := value.Float64(); err == nil && IsLarge(value) {
			r.Add(fmt.Sprint(float))
		}
	}
}

// Add adds secrets.
func (r *Redactor) Add(secrets ...string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exact == nil {
		r.exact, r.forms, r.doubtful, r.lengths = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string][]int{}
	}
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		r.exact[secret], r.exact[base64.StdEncoding.EncodeToString([]byte(secret))] = true, true
		if delete(r.doubtful, secret); len(secret) < shortestSecret {
			continue
		}
		for _, form := range formsOf(secret) {
			if len(form) >= shortestSecret {
				r.addForm(form)
			}
		}
	}
}

func (r *Redactor) addForm(form string) {
	r.forms[form] = true
	if head := form[:shortestSecret]; !slices.Contains(r.lengths[head], len(form)) {
		r.lengths[head] = append(r.lengths[head], len(form))
	}
}

func formsOf(secret string) []string {
	inJSON, _ := json.Marshal(secret)
	quoted := strconv.Quote(secret)
	forms := []string{
		secret, string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1], strings.ReplaceAll(secret, "'", "''"),
		url.QueryEscape(secret), url.PathEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	// YAML indents the lines of a block.
	for line := range strings.Lines(secret) {
		forms = append(forms, strings.TrimSpace(line))
	}
	// Inside a longer text that is encoded, the secret may start at any of three offsets.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat("\x00", offset) + secret))
		if own := encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]; len(own) >= shortestInsideWord {
			forms = append(forms, own)
		}
	}
	return forms
}

// Holds reports whether the value of a field is a secret, however short, or has one in it.
func (r *Redactor) Holds(value string) bool {
	if r == nil {
		return false
	}
	r.mu.RLock()
	exact := r.exact[value]
	r.mu.RUnlock()
	return exact || r.Text(value) != value
}

// Text returns text with each secret replaced by Redacted.
func (r *Redactor) Text(text string) string {
	hidden := r.find(text)
	if hidden == nil {
		return text
	}
	return without(text, hidden)
}

// find marks the bytes of text that belong to secrets, which may overlap. It returns nil if there are none.
func (r *Redactor) find(text string) (hidden []bool) {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for start := 0; len(r.forms) > 0 && start+shortestSecret <= len(text); start++ {
		for _, length := range r.lengths[text[start:start+shortestSecret]] {
			end := start + length
			if end > len(text) || !r.forms[text[start:end]] || length < shortestInsideWord && (isWordByte(text, start-1) || isWordByte(text, end)) {
				continue
			}
			if hidden == nil {
				hidden = make([]bool, len(text))
			}
			for i := start; i < end; i++ {
				hidden[i] = true
			}
		}
	}
	return hidden
}

func isWordByte(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// Error returns err with its message and hints blanked. errors.Is and errors.As still see the original.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	hints := strings.Join(hint.Of(err), "; ")
	blanked := &redactedError{cause: err, message: r.Text(err.Error()), hint: r.Text(hints)}
	if blanked.message == err.Error() && blanked.hint == hints {
		return err
	}
	return blanked
}

// redactedError has no Unwrap, so that nothing that walks the chain prints the cause.
type redactedError struct {
	cause         error
	message, hint string
}

func (e *redactedError) Error() string        { return e.message }
func (e *redactedError) Hint() string         { return e.hint }
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e *redactedError) As(target any) bool   { return errors.As(e.cause, target) }
