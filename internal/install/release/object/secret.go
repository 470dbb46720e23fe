package object

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// WithSecretData returns a Secret as the server stores it, with stringData moved into data. Any
// other object is returned as it is.
func WithSecretData(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !IsSecret(obj) || obj.Object["stringData"] == nil {
		return obj
	}
	texts, found, err := unstructured.NestedNullCoercingStringMap(obj.Object, "stringData")
	if err != nil || !found {
		return obj
	}
	stored := obj.DeepCopy()
	delete(stored.Object, "stringData")
	data, _ := stored.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, text := range texts {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	if len(data) > 0 {
		stored.Object["data"] = data
	}
	return stored
}

// SecretData gives the entries of a Secret in base64, those of stringData too.
func SecretData(secret *unstructured.Unstructured) map[string]string {
	data, _, _ := unstructured.NestedNullCoercingStringMap(WithSecretData(secret).Object, "data")
	return data
}
