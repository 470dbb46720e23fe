package content

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

var word = regexp.MustCompile(`[\pL\pN.+]+`)

// Differences lists, sorted, the fields in which two renderings differ, and each word of them that only the
// first has. So several differences in one text count apart. The result may quote secrets, and is only for comparing.
func Differences(one, other []*unstructured.Unstructured) []string {
	var differences []string
	own, theirs := fieldsOf(one), fieldsOf(other)
	for field, text := range own {
		their, has := theirs[field]
		if delete(theirs, field); has && their == text {
			continue
		}
		differences = append(differences, field)
		left := map[string]int{}
		for _, w := range word.FindAllString(their, -1) {
			left[w]++
		}
		for _, w := range word.FindAllString(text, -1) {
			if left[w]--; left[w] < 0 {
				differences = append(differences, field+" "+w)
			}
		}
	}
	for field := range theirs {
		differences = append(differences, field)
	}
	slices.Sort(differences)
	return differences
}

// fieldsOf gives the text of each field, by its object and its JSON Pointer. A Secret's data is decoded.
func fieldsOf(objects []*unstructured.Unstructured) map[string]string {
	fields := map[string]string{}
	for _, obj := range objects {
		for pointer, value := range values.Leaves(obj.Object) {
			text := fmt.Sprint(value)
			if object.IsSecret(obj) && strings.HasPrefix(pointer, "/data/") {
				if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
					text = string(plain)
				}
			}
			fields[object.KeyOf(obj).String()+pointer] = fmt.Sprintf("%T %s", value, text)
		}
	}
	return fields
}
