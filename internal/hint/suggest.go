package hint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxSuggestions = 3

// Similar returns the few known words that typed most likely stands for, closest first.
func Similar(typed string, known []string) []string {
	lower := strings.ToLower(typed)
	bare := strings.TrimLeft(lower, "-")
	limit := max(1, min(3, len(bare)/4))
	distance := map[string]int{}
	var similar []string
	for _, word := range known {
		if _, seen := distance[word]; seen || word == typed {
			continue
		}
		d := levenshtein.ComputeDistance(lower, strings.ToLower(word))
		if swapped(lower, strings.ToLower(word)) {
			d = 1
		}
		// Another first letter makes quite another word of a short one.
		isNear := d <= limit && (len(bare) > 3 || bare != "" && strings.HasPrefix(strings.TrimLeft(strings.ToLower(word), "-"), bare[:1]))
		if isNear || len(bare) >= 3 && strings.HasPrefix(strings.ToLower(word), lower) {
			distance[word] = d
			similar = append(similar, word)
		}
	}
	slices.SortFunc(similar, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance[a], distance[b]), cmp.Compare(a, b))
	})
	return similar[:min(len(similar), maxSuggestions)]
}

// swapped reports whether two neighbouring letters have changed places, which is one slip and two edits.
func swapped(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// DidYouMean phrases Similar as a question, or returns "" when nothing is close.
func DidYouMean(typed string, known []string) string {
	similar := Similar(typed, known)
	if len(similar) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(similar, " or ") + "?"
}
