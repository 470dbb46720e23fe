package yamlfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/hint"
)

type part struct {
	Name  string `json:"name"`
	Count int32  `json:"count"`
}

type sample struct {
	Version string `json:"version"`
	Safe    bool   `json:"safe"`
	Parts   []part `json:"parts"`
}

func TestEveryFormGivesTheSameResult(t *testing.T) {
	const clean = "version: 1.10\nsafe: true\nparts:\n- {name: a/😀, count: 2}\n- {name: no, count: 2}\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	want := sample{"1.10", true, []part{{"a/😀", 2}, {"no", 2}}}
	for name, text := range map[string]string{
		"clean":           clean,
		"byte-order mark": "\ufeff" + clean,
		"joined":          "---\n\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"empty documents": "---\n# nothing\n---\n" + clean + "...\n---\n",
		"anchors":         "version: '1.10' # ten\nsafe: yes\nparts:\n- &p {name: a/😀, count: 2}\n- {name: no, <<: *p}\n",
		"JSON":            "\t{\n\t\"version\":1.10,\"safe\":true,\"parts\":[{\"name\":\"a\\/\\ud83d\\ude00\",\"count\":2},{\"name\":\"no\",\"count\":2}]}",
	} {
		var got sample
		if warnings, err := Unmarshal("f", []byte(text), &got); err != nil || len(warnings) > 0 || !cmp.Equal(got, want) {
			t.Errorf("%s: got %v, %v, %v", name, got, warnings, err)
		}
	}
}

func bomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 80; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	return text
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"safe: true\nversin: 1":         `f:2: unknown field "versin" [did you mean version?]`,
		"parts:\n- name: a\n  Count: 1": `f:3: unknown field "Count" in parts[0] [did you mean count?]`,
		"count: 1":                      `f:1: unknown field "count" [did you mean to indent it under parts?]`,
		"safe: true\nsafe: false":       `f:2: the key "safe" is already on line 1`,
		"safe: 'true'":                  `f:1: safe must be true or false, not "true" [write it without quotes]`,
		"parts:\n- count: 3000000000":   `f:2: parts[0].count must be a whole number`,
		"safe:\u00a0true\nversion: 1":   `line 1 has a non-breaking space`,
		"parts: a":                      `f:1: parts must be a list`,
		"parts:\n-\n":                   `f:2: parts has an empty element`,
		"parts:\n\t- a":                 `line 2 is indented with a tab`,
		"safe: true\nversion: caf\xe9":  `f:2: the text is neither UTF-8`,
		"safe: true\n---\nsafe: true":   `f:3: a second document`,
		"# nothing":                     `f: the file is empty`,
		"parts: &p [*p]":                `inside its own anchor`,
		bomb():                          `aliases expand the file by more than 16 MiB`,
		strings.Repeat("- ", 300) + "a": `nested more than 200 levels`,
		strings.Repeat(" ", MaxSize+1):  `larger than 16 MiB`,
	} {
		_, err := Unmarshal("f", []byte(text), &sample{})
		if got := fmt.Sprint(err, hint.Of(err)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func values(text string) (string, []Warning, error) {
	documents, err := Parse("f", []byte(text))
	if err != nil || len(documents) == 0 {
		return "", nil, err
	}
	values, warnings, err := documents[0].Values()
	if err != nil {
		return "", nil, err
	}
	encoded, err := json.Marshal(values)
	return string(encoded), warnings, err
}

func TestScalarsAreReadAsHelmReadsThem(t *testing.T) {
	quiet := "no yes off True ~ null 0x1F 0o17 0b11 1_000 -7 0.5 1.2.3 12:30 2024-01-02 '1.10' 1Gi . - +x 20190612073634 9007199254740993"
	warned := "NO y N On 1.10 1.0 010 089 1e3 1234e56 +1 .5 99999999999999999999999"
	for _, scalar := range strings.Fields(quiet + " " + warned) {
		if scalar == "-" {
			scalar = "!!str 12"
		}
		text := "\nkey: " + scalar
		want, _ := helmyaml.YAMLToJSON([]byte(text))
		got, warnings, err := values(text)
		if err != nil || got != string(want) {
			t.Errorf("%s: got %s (%v), want %s", scalar, got, err, want)
		}
		wantWarning := strings.Contains(" "+warned+" ", " "+scalar+" ")
		if (len(warnings) == 1 && warnings[0].Line == 2) != wantWarning {
			t.Errorf("%s: warnings %v", scalar, warnings)
		}
	}
}

func TestKeysThatAreNotText(t *testing.T) {
	got, warnings, err := values("x: 1\ny: 2\n80: a\ndefaultMode: 0644")
	if err != nil || got != `{"80":"a","defaultMode":420,"true":2,"x":1}` || fmt.Sprint(warnings) != `[f:2: the key y is read as true; write "y" to keep it]` {
		t.Errorf("got %s, %v, %v", got, warnings, err)
	}
	if _, err := Unmarshal("f", []byte("y: 1\non: 2"), new(any)); fmt.Sprint(err) != `f:2: the keys "y" (line 1) and "on" are both read as true` {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {b: [1, no]}\nc: {<<: *a}", `{"version": "\ud83d\ude00"}`, "parts: [{count: 1}]", bomb()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Unmarshal("f", []byte(text), &sample{})
		first, _, err := values(text)
		if err != nil || first == "" {
			return
		}
		if _, _, err := values(first); err != nil && !strings.Contains(err.Error(), "not valid YAML") && !strings.Contains(err.Error(), "already") {
			t.Errorf("%q gave %s, which cannot be read again: %v", text, first, err)
		}
	})
}
