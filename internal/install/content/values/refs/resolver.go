// Package refs resolves a component's effective values, reading the Secrets and ConfigMaps that it refers to.
//
// The layers of values go in, and their merge comes out. Whatever is read from a Secret is given to
// the Redactor first, and no error or warning quotes it.
package refs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

const kindSecret = "Secret"

// Resolver works out the values of components for one run, in which it reads each Secret and
// ConfigMap once. It is safe for concurrent use.
type Resolver struct {
	core     corev1client.CoreV1Interface
	platform string
	redactor *values.Redactor

	mu   sync.Mutex
	read map[api.ValuesReference]layer
	// planned has the documents of the Secrets that a plan creates.
	planned map[api.ValuesReference][]byte
}

// ErrWithheld says that values are kept where this run cannot read them.
var ErrWithheld = errors.New("its content cannot be read here")

// NewResolver returns a Resolver that tells redactor whatever it reads from a Secret.
// platformSecret is NAMESPACE/NAME, or "" for none. Without a client, it leaves out what only a cluster has.
func NewResolver(core corev1client.CoreV1Interface, platformSecret string, redactor *values.Redactor) *Resolver {
	return &Resolver{
		core: core, platform: platformSecret, redactor: redactor,
		read: map[api.ValuesReference]layer{}, planned: map[api.ValuesReference][]byte{},
	}
}

// Assume answers for a Secret that does not exist yet. A nil document is withheld.
func (r *Resolver) Assume(namespace, name string, document []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planned[api.ValuesReference{Kind: kindSecret, Namespace: namespace, Name: name, Key: api.DefaultValuesKey}] = document
}

// Layers lists what makes up the values of one component, lowest priority first.
type Layers struct {
	// SkipPlatform leaves out the platform Secret.
	SkipPlatform bool
	// Schema is the chart's values.schema.json. Platform values that it forbids are left out.
	Schema []byte
	// Passed is the JSON object that requirers pass.
	Passed []byte
	// Override gives valuesFrom, then the inline values, then the null paths.
	Override api.ComponentOverride
	// Namespace is the component's, and the default of valuesFrom.
	Namespace string
	// FromVersion and ToVersion are set for a PreUpgrade hook.
	FromVersion, ToVersion string
}

// Effective is the merge of all layers. It overrides the chart's own values.
type Effective struct {
	Values map[string]any
	// Sensitive says that some of Values came from a Secret.
	Sensitive bool
	// SecretUIDs identify the Secrets that were read.
	SecretUIDs []string
	Warnings   []string
}

// MissingError is a Secret, ConfigMap or key that values are to come from and that is not there.
type MissingError struct {
	Reference api.ValuesReference
	// Keys are those that the object has, or nil if there is no object.
	Keys []string
}

func (e *MissingError) Error() string {
	r := e.Reference
	if e.Keys == nil {
		return fmt.Sprintf("values come from %s %s/%s, which does not exist", r.Kind, r.Namespace, r.Name)
	}
	return fmt.Sprintf("%s %s/%s has no key %s", r.Kind, r.Namespace, r.Name, r.Key)
}

// Hint returns the next step.
func (e *MissingError) Hint() string {
	r := e.Reference
	if e.Keys != nil {
		return "add that key, or use one that it has: " + cmp.Or(strings.Join(e.Keys, ", "), "it has none")
	}
	if strings.Contains(r.Name, api.AdoptedValuesSuffix) {
		return "on the cluster that has the Helm release, `apply --adopt` creates this Secret; for another cluster, copy it from there"
	}
	kind := "configmap"
	if r.Kind == kindSecret {
		kind = "secret generic"
	}
	return fmt.Sprintf("create it with `kubectl -n %s create %s %s --from-file=%s=FILE`", r.Namespace, kind, r.Name, r.Key)
}

// Resolve merges the layers.
func (r *Resolver) Resolve(ctx context.Context, layers Layers) (*Effective, error) {
	result := &Effective{Values: map[string]any{}}
	add := func(l layer) {
		values.MergeInto(result.Values, l.values)
		result.Sensitive = result.Sensitive || l.secret && len(l.values) > 0
		if l.secret {
			result.SecretUIDs = append(result.SecretUIDs, l.uid)
		}
		result.Warnings = append(result.Warnings, l.warnings...)
	}
	if r.platform != "" && !layers.SkipPlatform {
		platform, err := r.platformLayer(ctx, layers.Schema)
		if err != nil {
			return nil, err
		}
		add(platform)
	}
	passed, err := values.Decode(layers.Passed)
	if err != nil {
		return nil, fmt.Errorf("passed by a requirer: %w", err)
	}
	add(layer{values: passed})
	for _, ref := range layers.Override.ValuesFrom {
		ref.Namespace, ref.Key = cmp.Or(ref.Namespace, layers.Namespace), cmp.Or(ref.Key, api.DefaultValuesKey)
		stored, err := r.layer(ctx, ref)
		if r.core == nil && errors.Is(err, ErrWithheld) {
			if ref.Namespace != api.SystemNamespace {
				result.Warnings = append(result.Warnings, fmt.Sprintf("its values from the %s %s/%s are left out, since no cluster is asked", ref.Kind, ref.Namespace, ref.Name))
			}
			continue
		}
		if err == nil && ref.TargetPath != "" {
			stored.values, err = withText(result.Values, ref.TargetPath, stored.text)
		}
		if err != nil {
			return nil, err
		}
		add(stored)
	}
	inline, err := values.Inline(layers.Override)
	if err != nil {
		return nil, err
	}
	add(layer{values: inline})
	if layers.ToVersion != "" {
		add(layer{values: map[string]any{"kubepkg": map[string]any{"fromVersion": layers.FromVersion, "toVersion": layers.ToVersion}}})
	}
	result.Values = values.ApplyNullPaths(result.Values, layers.Override.NullPaths)
	return result, nil
}

// withText returns the values with a text at a path. It starts from all of them, since the path may lead into a list.
func withText(table map[string]any, path, text string) (map[string]any, error) {
	table, calls := values.Merge(table), 0
	err := chart.ParseSetFile(path+"=-", table, func(string) (string, error) {
		calls++
		return text, nil
	})
	if err != nil || calls != 1 || strings.Contains(strings.ReplaceAll(path, `\=`, ""), "=") {
		return nil, hint.With(fmt.Errorf("valuesFrom: the targetPath %q is not the path of one value", path), "write one such as auth.password or hosts[0].name")
	}
	return table, nil
}

type layer struct {
	values map[string]any
	// text stands in place of the values for a reference with a targetPath.
	text     string
	secret   bool
	uid      string
	warnings []string
}

func (r *Resolver) platformLayer(ctx context.Context, schema []byte) (layer, error) {
	namespace, name, _ := strings.Cut(r.platform, "/")
	if namespace == "" || name == "" {
		return layer{}, hint.With(fmt.Errorf("%q does not name a Secret", r.platform), "write --values-secret NAMESPACE/NAME")
	}
	platform, err := r.layer(ctx, api.ValuesReference{Kind: kindSecret, Namespace: namespace, Name: name, Key: api.DefaultValuesKey})
	platform.values = admittedBy(schema, platform.values)
	return platform, err
}

// admittedBy leaves out the top-level keys that a closed schema forbids.
func admittedBy(schema []byte, table map[string]any) map[string]any {
	var top struct {
		AdditionalProperties json.RawMessage            `json:"additionalProperties"`
		Properties           map[string]json.RawMessage `json:"properties"`
		PatternProperties    map[string]json.RawMessage `json:"patternProperties"`
		Ref                  string                     `json:"$ref"`
		Defs                 map[string]json.RawMessage `json:"$defs"`
		Definitions          map[string]json.RawMessage `json:"definitions"`
	}
	if json.Unmarshal(schema, &top) != nil {
		return table
	}
	// Generated schemas often keep their top level in a definition.
	if name, ok := strings.CutPrefix(top.Ref, "#/$defs/"); ok {
		table = admittedBy(top.Defs[name], table)
	} else if name, ok := strings.CutPrefix(top.Ref, "#/definitions/"); ok {
		table = admittedBy(top.Definitions[name], table)
	}
	if string(top.AdditionalProperties) != "false" {
		return table
	}
	admitted := maps.Clone(table)
	maps.DeleteFunc(admitted, func(key string, _ any) bool {
		for pattern := range top.PatternProperties {
			if matches, _ := regexp.MatchString(pattern, key); matches {
				return false
			}
		}
		return top.Properties[key] == nil
	})
	return admitted
}

func (r *Resolver) layer(ctx context.Context, ref api.ValuesReference) (layer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.read[ref]; ok {
		return known, nil
	}
	data, uid, err := r.fetch(ctx, ref)
	if err != nil {
		return layer{}, err
	}
	result := layer{secret: ref.Kind == kindSecret, uid: string(uid)}
	if ref.TargetPath != "" {
		if result.text = string(data); result.secret {
			r.redactor.AddValues(map[string]any{ref.Key: result.text})
		}
		r.read[ref] = result
		return result, nil
	}
	table, warnings, err := values.Parse(fmt.Sprintf("%s %s/%s, key %s", ref.Kind, ref.Namespace, ref.Name, ref.Key), data)
	var mistake *yamlfile.Error
	if result.secret && errors.As(err, &mistake) {
		// The parser's message may quote the Secret's text.
		err = &yamlfile.Error{Position: mistake.Position, Message: "not a valid YAML map of values", Remedy: "correct the Secret; what it holds is not shown"}
	}
	if err != nil {
		return layer{}, err
	}
	for _, warning := range warnings {
		switch {
		case result.secret && warning.Lost:
			warning.Message = "a value is lost, since a key is repeated or a later document is not a valid YAML map"
		case result.secret:
			warning.Message = "read as a number or a boolean with another spelling; put it in quotes if it is text"
		}
		result.warnings = append(result.warnings, warning.String())
	}
	if result.values = table; result.secret && ref.Namespace+"/"+ref.Name == r.platform {
		r.redactor.AddPlatformValues(table)
	} else if result.secret {
		r.redactor.AddValues(table)
	}
	r.read[ref] = result
	return result, nil
}

func (r *Resolver) fetch(ctx context.Context, ref api.ValuesReference) ([]byte, types.UID, error) {
	if document, planned := r.planned[ref]; document != nil {
		return document, "", nil
	} else if planned || r.core == nil {
		return nil, "", fmt.Errorf("read values from %s %s/%s: %w", ref.Kind, ref.Namespace, ref.Name, ErrWithheld)
	}
	data, uid, err := r.data(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, "", &MissingError{Reference: ref}
	}
	if err != nil {
		return nil, "", fmt.Errorf("read values from %s %s/%s: %w", ref.Kind, ref.Namespace, ref.Name, err)
	}
	content, ok := data[ref.Key]
	if !ok {
		return nil, "", &MissingError{Reference: ref, Keys: append([]string{}, slices.Sorted(maps.Keys(data))...)}
	}
	return content, uid, nil
}

func (r *Resolver) data(ctx context.Context, ref api.ValuesReference) (map[string][]byte, types.UID, error) {
	if ref.Kind == kindSecret {
		secret, err := r.core.Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, "", err
		}
		return secret.Data, secret.UID, nil
	}
	configMap, err := r.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, "", err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return data, configMap.UID, nil
}
