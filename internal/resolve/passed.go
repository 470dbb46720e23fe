package resolve

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// passedKey is equal for values that are written alike.
func passedKey(values map[string]json.RawMessage) string {
	if len(values) == 0 {
		return ""
	}
	var key strings.Builder
	for _, component := range sortedKeys(values) {
		key.WriteString(component + "\x00" + string(values[component]) + "\x00")
	}
	return key.String()
}

// decodePassed gives the values by component, with numbers as they were written.
func decodePassed(values map[string]json.RawMessage) map[string]any {
	decoded := map[string]any{}
	for component, raw := range values {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		var value map[string]any
		if decoder.Decode(&value) == nil && value != nil {
			decoded[component] = value
		}
	}
	return decoded
}

// disagreement is a key that two requirers set differently. Its path starts with the component.
type disagreement struct {
	path         []string
	ours, theirs any
}

func disagree(ours, theirs any) *disagreement {
	a, aIsMap := ours.(map[string]any)
	b, bIsMap := theirs.(map[string]any)
	if !aIsMap || !bIsMap {
		if reflect.DeepEqual(ours, theirs) || sameNumber(ours, theirs) {
			return nil
		}
		return &disagreement{ours: ours, theirs: theirs}
	}
	for _, key := range sortedKeys(a) {
		if other, both := b[key]; both {
			if d := disagree(a[key], other); d != nil {
				d.path = append([]string{key}, d.path...)
				return d
			}
		}
	}
	return nil
}

// sameNumber takes 2 and 2.0 for one number, but tells apart whole numbers that a float64 cannot.
func sameNumber(ours, theirs any) bool {
	a, _ := ours.(json.Number)
	b, _ := theirs.(json.Number)
	x, errA := strconv.ParseFloat(string(a), 64)
	y, errB := strconv.ParseFloat(string(b), 64)
	return errA == nil && errB == nil && x == y && strings.ContainsAny(string(a+b), ".eE")
}

func mergePassed(into, layer map[string]any) {
	for key, value := range layer {
		lower, lowerIsMap := into[key].(map[string]any)
		if upper, ok := value.(map[string]any); ok && lowerIsMap {
			mergePassed(lower, upper)
		} else {
			into[key] = value
		}
	}
}

// passedTo merges what the hard requirements of the members pass, by package and component.
func (s *state) passedTo() map[string]map[string]json.RawMessage {
	merged := map[string]map[string]any{}
	for _, o := range s.members {
		for _, r := range o.requires {
			if !r.Optional && len(r.Values) > 0 {
				if merged[r.Package] == nil {
					merged[r.Package] = map[string]any{}
				}
				mergePassed(merged[r.Package], decodePassed(r.Values))
			}
		}
	}
	passed := map[string]map[string]json.RawMessage{}
	for name, components := range merged {
		passed[name] = map[string]json.RawMessage{}
		for component, values := range components {
			passed[name][component], _ = json.Marshal(values) // What was decoded can be encoded.
		}
	}
	return passed
}
