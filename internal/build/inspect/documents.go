package inspect

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Document is one object of a manifest, with the text that it was written as.
type Document struct {
	Object *unstructured.Unstructured
	// Text is "" for an item of a List.
	Text string
}

// separator is as lenient as Helm's, since templates that trim their white space give "---apiVersion".
var separator = regexp.MustCompile(`(?m)^---[ \t\r]*\n?`)

// Documents splits a manifest. It leaves out empty documents, and gives the items of a List one by one.
func Documents(text string) ([]Document, error) {
	var documents []Document
	for i, part := range separator.Split(text, -1) {
		data, err := yaml.YAMLToJSON([]byte(part))
		object := &unstructured.Unstructured{}
		if err == nil {
			err = utiljson.Unmarshal(data, &object.Object)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		case len(object.Object) == 0:
		case object.GetKind() == "":
			return nil, fmt.Errorf("document %d has no kind, so it is not a Kubernetes object", i+1)
		case strings.HasSuffix(object.GetKind(), "List") && object.IsList():
			for _, item := range mappings(object.Object["items"]) {
				documents = append(documents, Document{Object: &unstructured.Unstructured{Object: item}})
			}
		default:
			documents = append(documents, Document{Object: object, Text: part})
		}
	}
	return documents, nil
}

// mappings gives the mappings in what should be a list of them.
func mappings(value any) []map[string]any {
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if mapping, ok := item.(map[string]any); ok {
			found = append(found, mapping)
		}
	}
	return found
}
