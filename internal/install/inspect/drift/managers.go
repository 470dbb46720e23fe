package drift

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// managers holds each field manager's part of managedFields at one path in an object.
type managers []manager

type manager struct {
	name string
	// fields is empty if the manager owns everything below the path.
	fields map[string]any
}

func managersOf(live *unstructured.Unstructured) managers {
	var all managers
	for _, entry := range live.GetManagedFields() {
		m := manager{name: entry.Manager}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &m.fields) == nil && len(m.fields) > 0 {
			all = append(all, m)
		}
	}
	return all
}

func (m managers) field(name string) managers {
	return m.descend(func(key string) bool { return key == "f:"+name })
}

// item descends to a list's item, which managedFields names by its key fields or by its value.
func (m managers) item(item any) managers {
	fields, _ := item.(map[string]any)
	return m.descend(func(key string) bool {
		var identity map[string]any
		if written, keyed := strings.CutPrefix(key, "k:"); !keyed || utiljson.Unmarshal([]byte(written), &identity) != nil {
			return key == "v:"+encode(item)
		}
		return !slices.ContainsFunc(slices.Collect(maps.Keys(identity)), func(name string) bool {
			return !reflect.DeepEqual(identity[name], fields[name])
		})
	})
}

func (m managers) descend(matches func(key string) bool) managers {
	var below managers
	for _, each := range m {
		if len(each.fields) == 0 {
			below = append(below, each)
		}
		for key, inner := range each.fields {
			if fields, isMap := inner.(map[string]any); isMap && matches(key) {
				below = append(below, manager{name: each.name, fields: fields})
			}
		}
	}
	return below
}

// names lists the managers. It leaves out ours if there are others, since they made the change.
func (m managers) names() string {
	var names []string
	for _, each := range m {
		names = append(names, each.name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if others := slices.DeleteFunc(slices.Clone(names), kube.IsOwnManager); len(others) > 0 {
		names = others
	}
	return strings.Join(names, ", ")
}
