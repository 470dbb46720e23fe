// Package images finds the container images that objects name, matches them with the pins of
// packages, and points them at a mirror. It does no I/O.
package images

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

var (
	imageFlag = regexp.MustCompile(`^(--?[\w.-]*(?:image|reloader)=)(.+)$`)
	imageKey  = regexp.MustCompile(`(?i)image(name)?$`)
	// wholeImage has a path and a tag or digest, so that other settings are not taken for images.
	wholeImage = regexp.MustCompile(`^[\w.:-]+(/[\w.-]+)+[:@]`)

	pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")
)

// Use is a field that may name an image.
type Use struct {
	// Text is the image as it is written.
	Text string
	// Pointer is the field's JSON Pointer.
	Pointer string
	// Pulled says that the field is a container's or a volume's image. The others hand an image to an operator.
	Pulled bool

	// flag is what stands before the image in the field.
	flag string
	set  func(string)
}

// Parse reports false for text that is no image. Istio's injector replaces the image "auto".
func (u Use) Parse() (artifact.Reference, bool) {
	ref, err := artifact.ParseImage(strings.TrimSpace(u.Text))
	return ref, err == nil && u.Text != "auto"
}

// certain reports whether the field names an image whatever any package pins.
func (u Use) certain() bool { return u.Pulled || wholeImage.MatchString(u.Text) }

// Uses lists the images of an object's containers and volumes, those in their flags and variables,
// and the other fields that are named like an image.
func Uses(obj *unstructured.Unstructured) []Use {
	if object.IsCRD(obj) || object.IsSecret(obj) {
		return nil
	}
	var found finder
	found.walk(obj.Object, "")
	return found
}

// Of lists the images that objects name, sorted and each in its full spelling.
func Of(objects []*unstructured.Unstructured) []string {
	var images []string
	for _, obj := range objects {
		for _, use := range Uses(obj) {
			if ref, isImage := use.Parse(); isImage && use.certain() {
				images = append(images, ref.String())
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

type finder []Use

func (f *finder) walk(fields map[string]any, pointer string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key == "metadata" || key == "status" {
			continue
		}
		at := pointer + "/" + pointerEscapes.Replace(key)
		switch value := fields[key].(type) {
		case string:
			if imageKey.MatchString(key) {
				f.field(fields, key, pointer, false)
			}
		case map[string]any:
			f.walk(value, at)
		case []any:
			eachMap(value, at, f.visitorOf(key))
		}
	}
}

func (f *finder) visitorOf(list string) func(map[string]any, string) {
	switch list {
	case "containers", "initContainers", "ephemeralContainers":
		return f.container
	case "volumes":
		return f.volume
	}
	return f.walk
}

func (f *finder) container(fields map[string]any, pointer string) {
	f.field(fields, "image", pointer, true)
	variables, _ := fields["env"].([]any)
	eachMap(variables, pointer+"/env", func(variable map[string]any, at string) {
		if name, _ := variable["name"].(string); strings.Contains(strings.ToUpper(name), "IMAGE") {
			f.field(variable, "value", at, false)
		}
	})
	for _, list := range []string{"command", "args"} {
		words, _ := fields[list].([]any)
		previous := ""
		for i, word := range words {
			text, _ := word.(string)
			use := Use{Text: text, Pointer: pointer + "/" + list + "/" + strconv.Itoa(i), set: func(text string) { words[i] = text }}
			if match := imageFlag.FindStringSubmatch(text); match != nil {
				use.flag, use.Text = match[1], match[2]
				*f = append(*f, use)
			} else if imageFlag.MatchString(previous+"="+text) && !strings.Contains(previous, "=") {
				*f = append(*f, use)
			}
			previous = text
		}
	}
}

func (f *finder) volume(fields map[string]any, pointer string) {
	if source, isImage := fields["image"].(map[string]any); isImage {
		f.field(source, "reference", pointer+"/image", true)
	} else {
		f.walk(fields, pointer)
	}
}

func (f *finder) field(fields map[string]any, key, pointer string, pulled bool) {
	if text, _ := fields[key].(string); text != "" {
		at := pointer + "/" + pointerEscapes.Replace(key)
		*f = append(*f, Use{Text: text, Pointer: at, Pulled: pulled, set: func(text string) { fields[key] = text }})
	}
}

func eachMap(list []any, pointer string, visit func(map[string]any, string)) {
	for i, item := range list {
		if fields, isMap := item.(map[string]any); isMap {
			visit(fields, pointer+"/"+strconv.Itoa(i))
		}
	}
}
