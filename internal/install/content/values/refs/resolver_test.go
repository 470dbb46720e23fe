package refs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
)

func TestResolver(t *testing.T) {
	core := corev1client.NewForConfigOrDie(cluster.SharedAPIServer(t).RESTConfig())
	name := cluster.UniqueName()
	meta := metav1.ObjectMeta{Name: name}
	_, secretErr := core.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{
		"values.yaml": "a: platform\nb: platform\nforbidden: 1\n",
		"own":         "password: CANARY123\npin: 01234567\n",
		"alias":       "a: 1\nb: *CANARY123\n",
		"scalar":      "CANARY123",
		"twice":       "CANARY123: 1\nCANARY123: 2\n",
	}}, metav1.CreateOptions{})
	_, mapErr := core.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"values.yaml": "c: from\nd: from\ne: from"}}, metav1.CreateOptions{})
	if err := errors.Join(secretErr, mapErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = core.Secrets("default").Delete(context.Background(), name, metav1.DeleteOptions{})
		_ = core.ConfigMaps("default").Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	var redactor values.Redactor
	resolver := NewResolver(core, "default/"+name, &redactor)
	fromSecret := func(name, key string) (*Effective, error) {
		return resolver.Resolve(t.Context(), Layers{SkipPlatform: true, Namespace: "default", Override: api.ComponentOverride{
			ValuesFrom: []api.ValuesReference{{Kind: "Secret", Name: name, Key: key}},
		}})
	}

	t.Run("layers", func(t *testing.T) {
		got, err := resolver.Resolve(t.Context(), Layers{
			Schema:    []byte(`{"$ref":"#/$defs/top","$defs":{"top":{"additionalProperties":false,"properties":{"a":{}},"patternProperties":{"^b":{}}}}}`),
			Passed:    []byte(`{"b":"passed","c":"passed"}`),
			Namespace: "default",
			Override: api.ComponentOverride{
				ValuesFrom: []api.ValuesReference{{Kind: "ConfigMap", Name: name}},
				Values:     &apiextensionsv1.JSON{Raw: []byte(`{"d":"inline"}`)},
				NullPaths:  []string{"/e"},
			},
			FromVersion: "1.0.0", ToVersion: "2.0.0",
		})
		if err != nil || !got.Sensitive {
			t.Fatalf("got %v, %v", got, err)
		}
		const want = `{"a":"platform","b":"passed","c":"from","d":"inline","e":null,"kubepkg":{"fromVersion":"1.0.0","toVersion":"2.0.0"}}`
		if text, err := values.Encode(got.Values); err != nil || string(text) != want {
			t.Errorf("got %s (%v), want %s", text, err, want)
		}
	})
	t.Run("secrets stay out of sight", func(t *testing.T) {
		got, err := fromSecret(name, "own")
		if err != nil || len(got.Warnings) != 1 || strings.Contains(got.Warnings[0], "1234567") || redactor.Text("CANARY123") != values.Redacted {
			t.Errorf("got %v, %v", got, err)
		}
		if got, err := fromSecret(name, "twice"); err != nil || len(got.Warnings) != 1 || strings.Contains(got.Warnings[0], "CANARY") {
			t.Errorf("got %v, %v", got, err)
		}
		for _, key := range []string{"alias", "scalar"} {
			_, err := fromSecret(name, key)
			if text := fmt.Sprint(err, hint.Of(err)); strings.Contains(text, "CANARY") || !strings.Contains(text, "key "+key) {
				t.Errorf("got %s", text)
			}
		}
	})
	t.Run("missing", func(t *testing.T) {
		var missing *MissingError
		if _, err := fromSecret(name+"-not", ""); !errors.As(err, &missing) || !strings.Contains(missing.Hint(), "create secret generic") {
			t.Errorf("got %v", err)
		}
		if _, err := fromSecret(name, "other"); !errors.As(err, &missing) || !strings.Contains(missing.Hint(), "alias, own") {
			t.Errorf("got %v", err)
		}
	})
}
