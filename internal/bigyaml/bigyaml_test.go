package bigyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// assemble rebuilds a value from pieces, cutting wherever it can.
func assemble(p Piece, depth int) (any, error) {
	if p.form != formJSON && depth < 4 {
		if _, ok := p.splitMapping(); ok {
			members, err := p.Members()
			value := map[string]any{}
			for _, m := range members {
				if value[m.Key], err = assemble(m.Value, depth+1); err != nil {
					break
				}
			}
			return value, err
		}
		if items, ok := p.splitSequence(); ok {
			value := make([]any, len(items))
			for i, item := range items {
				var err error
				if value[i], err = assemble(item, depth+1); err != nil {
					return nil, err
				}
			}
			return value, nil
		}
	}
	var value any
	return value, p.Decode(&value)
}

func read(text string) (value any, err error) {
	err = Walk([]byte(text), func(root Piece) (err error) {
		value, err = assemble(root, 0)
		return err
	})
	return value, err
}

func library(text string) (value any, err error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	return value, json.Unmarshal(data, &value)
}

var samples = []string{
	"a:\n  b:\n  - c: 1\n    d: [x, y]\n  - e\n",
	"---\n# note\na: &x\n  k: v\nb:\n  <<: *x\n  k: w\n",
	"\ufeffa: yes\r\nb: '1.10'\r\n",
	"a: b\rc: >-\r\r\n d",
	"a: |\n  text\n\n  more\nb: >-\n  folded\n  text\n",
	"a: \"one\nb: two\"\n",
	`{"a": [1, {"b": null}], "c": "\u003c"}`,
	"2fa:\n- a\n0x1f:\n  b: c\nyes:\n",
	"a:\n- 0x1f\n- 1e3\n- 2020-01-01\n- 012\n- 1_000\n- .5\n",
}

func TestReadsWhatTheLibraryReads(t *testing.T) {
	for _, text := range samples {
		want, wantErr := library(text)
		if got, err := read(text); (err != nil) != (wantErr != nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v; want %v, %v", text, got, err, want, wantErr)
		}
	}
}

func values(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(
		rapid.StringMatching(`[a-zA-Z0-9 :#'"<>=~.,_\n-]{0,12}`), rapid.StringMatching(`([a-z]{1,9} ){8,20}x`), rapid.StringMatching(`[0-9a-fx.:+_-]{1,10}`),
		rapid.SampledFrom([]string{"no", "null", "1.10", "1.2.3", ">=1 <2", "2026-01-01", "é✓", "1:30", "="}))
	kinds := []*rapid.Generator[any]{text.AsAny(), rapid.Int32().AsAny(), rapid.Bool().AsAny()}
	if depth > 0 {
		key := rapid.OneOf(rapid.StringMatching(`[a-zA-Z]{1,4}`), rapid.StringMatching(`[a-z0-9.]{1,4}`))
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(key, values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestWritesAndReadsAsTheLibraryDoes(t *testing.T) {
	generator := values(3)
	rapid.Check(t, func(t *rapid.T) {
		value := generator.Draw(t, "value")
		want, err := yaml.Marshal(map[string]any{"a": map[string]any{"b": []any{value}}})
		if err != nil {
			t.Skip()
		}
		if got, err := AppendItem([]byte("a:\n  b:\n"), value, 2); err != nil || string(got) != string(want) {
			t.Fatalf("wrote %q, %v; want %q", got, err, want)
		}
		expected, _ := library(string(want))
		if got, err := read(string(want)); err != nil || !reflect.DeepEqual(got, expected) {
			t.Fatalf("read %v, %v from %q", got, err, want)
		}
	})
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [lol, lol]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	if _, err := read(bomb); !errors.Is(err, ErrBomb) {
		t.Errorf("a bomb gave %v", err)
	}
	for text, want := range map[string]string{"a: 1\nb:\n  c: [\n": "line 3", "a: 1\na: 2\n": "twice", "a: &a [*a]\n": "aliases", "{a: '<<', b: 1, b: 2}": "already"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzDirectConversion(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = read(text)
		if got, direct := blockToJSON(nil, []byte(text)); direct {
			if want, err := yaml.YAMLToJSON([]byte(text)); err != nil || string(got) != string(want) {
				t.Fatalf("got %s; the library gives %s, %v", got, want, err)
			}
		}
	})
}

// The splitter may refuse more than the library does, but must never read a document in another way.
func FuzzSplitter(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if plain, _ := normalize([]byte(text)); bytes.HasPrefix(plain, []byte("\ufeff")) {
			t.Skip("the library drops a second byte-order mark or keeps it, depending on the encoding")
		}
		got, err := read(text)
		if want, refused := library(text); err == nil && refused == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v; the library gives %#v", got, want)
		}
	})
}
