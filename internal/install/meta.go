package install

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func overlaid(base, over map[string]string) map[string]string {
	if len(base)+len(over) == 0 {
		return nil
	}
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// intentOf keeps the part of an object's metadata that a plan decides.
func intentOf(stored metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: stored.Name, Labels: maps.Clone(stored.Labels), Annotations: maps.Clone(stored.Annotations)}
}

func sameMeta(a, b metav1.ObjectMeta, ignored ...string) bool {
	first, second := maps.Clone(a.Annotations), maps.Clone(b.Annotations)
	for _, key := range ignored {
		delete(first, key)
		delete(second, key)
	}
	return maps.Equal(first, second) && maps.Equal(a.Labels, b.Labels)
}

// carry makes to a stored map the changes that lead from the observed to the wanted one, so that
// what others have added since stays.
func carry(stored, observed, wanted map[string]string) map[string]string {
	next := overlaid(stored, nil)
	for key := range observed {
		if _, stays := wanted[key]; !stays {
			delete(next, key)
		}
	}
	changed := maps.Clone(wanted)
	maps.DeleteFunc(changed, func(key, value string) bool { was, had := observed[key]; return had && was == value })
	return overlaid(next, changed)
}

func carryMeta(stored *metav1.ObjectMeta, observed, wanted metav1.ObjectMeta) {
	stored.Labels = carry(stored.Labels, observed.Labels, wanted.Labels)
	stored.Annotations = carry(stored.Annotations, observed.Annotations, wanted.Annotations)
}
