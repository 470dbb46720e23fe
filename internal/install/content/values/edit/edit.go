// Package edit applies the flags --unset, --values, --set and its siblings, and --patch, to a Package.
//
// The flags' arguments and the Package's spec go in, and the spec comes out with new inline values,
// null paths, number types and patches. The arguments mean what they mean to Helm, and no number loses a digit.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// Edit is what a command line does to a Package's values. Its fields are applied in their order,
// and each argument may start with "COMPONENT:".
type Edit struct {
	Unset      []string
	Files      []string
	SetJSON    []string
	Set        []string
	SetString  []string
	SetFile    []string
	SetLiteral []string
	// Unpatch names patches to take away, and Patches the files of those to keep.
	Unpatch, Patches []string
	// Stdin is the file "-".
	Stdin io.Reader

	// read keeps the files, since a plan may be made twice and a pipe read only once.
	read map[string][]byte
}

// Empty reports whether the edit changes nothing.
func (e *Edit) Empty() bool {
	return e == nil || len(slices.Concat(e.Unset, e.Files, e.SetJSON, e.Set, e.SetString, e.SetFile, e.SetLiteral, e.Unpatch, e.Patches)) == 0
}

// Apply changes the spec of a package that runs variant, and returns warnings.
func (e *Edit) Apply(spec *api.PackageSpec, variant *api.Variant) ([]string, error) {
	if e.Empty() {
		return nil, nil
	}
	session := editing{Edit: e, spec: spec, variant: variant, edited: map[string]map[string]any{}}
	for _, step := range []struct {
		flag      string
		arguments []string
		do        parser
	}{
		{"--unset", e.Unset, session.unset},
		{"--values", e.Files, session.files},
		{"--set-json", e.SetJSON, setJSON},
		{"--set", e.Set, setter(chart.ParseSet, formOfSet)},
		{"--set-string", e.SetString, setter(chart.ParseSetString, formOfSet)},
		{"--set-file", e.SetFile, setter(session.parseSetFile, formOfFile)},
		{"--set-literal", e.SetLiteral, setter(chart.ParseSetLiteral, formOfLiteral)},
	} {
		for _, argument := range step.arguments {
			if argument == "" && strings.HasPrefix(step.flag, "--set") {
				continue // An empty variable in a script gives this, and Helm takes it.
			}
			table, rest, err := session.target(step.flag, argument)
			if err == nil {
				err = step.do(rest, table)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := errors.Join(session.store(), session.unpatch(), session.patch()); err != nil {
		return nil, err
	}
	return session.warnings, nil
}

type editing struct {
	*Edit
	spec     *api.PackageSpec
	variant  *api.Variant
	edited   map[string]map[string]any
	warnings []string
}

var componentPrefix = regexp.MustCompile(`(?s)^([A-Za-z0-9][A-Za-z0-9_.-]*):(.*)$`)

// target returns the values that an argument is about, and the argument without its component.
func (s *editing) target(flag, argument string) (map[string]any, string, error) {
	key, rest, err := s.key(flag, argument)
	if err != nil {
		return nil, "", err
	}
	if s.edited[key] == nil {
		override := s.spec.Components[key]
		inline, err := values.Inline(override)
		if err != nil {
			return nil, "", fmt.Errorf("component %s: %w", key, err)
		}
		s.edited[key] = withTypes(values.ApplyNullPaths(inline, override.NullPaths), override.NumberTypes)
	}
	return s.edited[key], rest, nil
}

func (s *editing) key(flag, argument string) (key, rest string, err error) {
	var names, regular []string
	for i := range s.variant.Components {
		if c := &s.variant.Components[i]; c.Install != nil {
			names = append(names, c.Name)
			if !c.IsHook() {
				regular = append(regular, c.Name)
			}
		}
	}
	if match := componentPrefix.FindStringSubmatch(argument); match != nil {
		prefix, rest := match[1], match[2]
		if component := s.component(prefix); component != nil {
			return s.spec.OverrideKey(s.variant, component), rest, nil
		}
		// The stored values of a component that no longer exists can still be unset.
		if _, stored := s.spec.Components[prefix]; stored && (flag == "--unset" || flag == "--unpatch") {
			return prefix, rest, nil
		}
		if len(names) > 0 && !colonIsContent(flag, prefix, argument) {
			advice := strings.TrimSpace(hint.DidYouMean(prefix, names) + " its components are " + strings.Join(names, ", "))
			if strings.HasPrefix(flag, "--set") {
				advice += fmt.Sprintf("; for a key with a colon in it, put the component in front, as in %s:%s:", names[0], prefix)
			}
			return "", "", hint.With(fmt.Errorf("%s: the package has no component %q", flag, prefix), "%s", advice)
		}
	}
	switch {
	case len(names) == 0:
		return "", "", hint.With(fmt.Errorf("%s: the package has no components, so it takes no values", flag), "set them on one of the packages that it requires")
	case len(regular) != 1:
		path, _, _ := strings.Cut(argument, "=")
		return "", "", hint.With(fmt.Errorf("%s %s: name one of the package's components: %s", flag, path, strings.Join(names, ", ")),
			"put it in front, as in %s %s:%s", flag, names[0], path+valueStub(flag))
	}
	return s.spec.OverrideKey(s.variant, s.variant.Component(regular[0])), argument, nil
}

func valueStub(flag string) string {
	if strings.HasPrefix(flag, "--set") {
		return "=VALUE"
	}
	return ""
}

// colonIsContent reports whether what looks like a component is the start of a file's name or of a path.
func colonIsContent(flag, prefix, argument string) bool {
	if flag == "--values" || flag == "--patch" {
		_, err := os.Stat(argument)
		return err == nil
	}
	return strings.Contains(prefix, ".")
}

func (s *editing) component(name string) *api.Component {
	if c := s.variant.Component(name); c != nil && c.Install != nil {
		return c
	}
	for i := range s.variant.Components {
		if c := &s.variant.Components[i]; c.Install != nil && c.ReleaseName() == name {
			return c
		}
	}
	return nil
}

// readOnce reads a file, or standard input for "-".
func (s *editing) readOnce(path string) (data []byte, err error) {
	data, known := s.read[path]
	switch {
	case known:
	case path == "-" && s.Stdin != nil:
		data, err = yamlfile.ReadAll("standard input", s.Stdin)
	default:
		data, err = yamlfile.Read(path)
	}
	if err != nil {
		return nil, err
	}
	if s.read == nil {
		s.read = map[string][]byte{}
	}
	s.read[path] = data
	return data, nil
}

// files takes names with commas between them, as Helm does, unless a file has that very name.
func (s *editing) files(paths string, table map[string]any) error {
	if _, err := os.Stat(paths); err == nil {
		return s.file(paths, table)
	}
	for path := range strings.SplitSeq(paths, ",") {
		if err := s.file(path, table); err != nil {
			return err
		}
	}
	return nil
}

func (s *editing) file(path string, table map[string]any) error {
	data, err := s.readOnce(path)
	if err != nil {
		return fmt.Errorf("read values: %w", err)
	}
	layer, warnings, err := values.ParseFile(path, data)
	if err := checkIsValues(path, layer); err != nil {
		return err
	}
	for _, warning := range warnings {
		s.warnings = append(s.warnings, warning.String())
	}
	values.MergeInto(table, layer)
	return err
}

var pathStep = regexp.MustCompile(`(?:\\.|[^.\[\]\\])+`)
var escaped = regexp.MustCompile(`\\(.)`)

func (s *editing) unset(path string, table map[string]any) error {
	steps := pathStep.FindAllString(path, -1)
	if len(steps) == 0 {
		return hint.With(errors.New("--unset needs a path"), "write one such as image.tag")
	}
	for i, step := range steps {
		steps[i] = escaped.ReplaceAllString(step, "$1")
	}
	if _, found := without(table, steps); !found {
		advice := cmp.Or(hint.DidYouMean(path, pathsIn("", table)), "to remove a default of the chart, use --set "+path+"=null")
		s.warnings = append(s.warnings, fmt.Sprintf("--unset %s: the Package has no such value; %s", path, advice))
	}
	return nil
}

// pathsIn lists the dotted paths of a table's keys, at every depth.
func pathsIn(prefix string, table map[string]any) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		inner, _ := table[key].(map[string]any)
		paths = append(append(paths, prefix+key), pathsIn(prefix+key+".", inner)...)
	}
	return paths
}

// without removes what is at steps, and the maps that this leaves empty.
func without(value any, steps []string) (rest any, found bool) {
	switch value := value.(type) {
	case map[string]any:
		inner, found := value[steps[0]]
		if found && len(steps) > 1 {
			inner, found = without(inner, steps[1:])
			if left, ok := inner.(map[string]any); !found || !ok || len(left) > 0 {
				value[steps[0]] = inner
				return value, found
			}
		}
		delete(value, steps[0])
		return value, found
	case []any:
		i, err := strconv.Atoi(steps[0])
		if err != nil || i < 0 || i >= len(value) {
			return value, false
		}
		if len(steps) == 1 {
			return slices.Delete(value, i, i+1), true
		}
		value[i], found = without(value[i], steps[1:])
		return value, found
	}
	return value, false
}

func (s *editing) store() error {
	for key, table := range s.edited {
		rest, types, err := splitTypes(table, s.spec.Components[key])
		if err != nil {
			return err
		}
		rest, nulls := values.SplitNulls(rest)
		var inline *apiextensionsv1.JSON
		if len(rest) > 0 {
			raw, err := values.Encode(rest)
			if err != nil {
				return err
			}
			inline = &apiextensionsv1.JSON{Raw: raw}
		}
		s.spec.EditOverride(key, func(override *api.ComponentOverride) {
			override.Values, override.NullPaths, override.NumberTypes = inline, nulls, types
		})
	}
	return nil
}
