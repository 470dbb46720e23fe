package edit

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTypesFollowTheirNumbers(t *testing.T) {
	writeFiles(t, map[string]string{"v.yaml": "a: 1\nlist: [1, 2]\n"})
	spec := &api.PackageSpec{Components: map[string]api.ComponentOverride{"web": {
		ValuesFrom: []api.ValuesReference{{Kind: "Secret", Name: "s"}}, NumberTypes: map[string]api.NumberType{"/pin": api.NumberFloat64},
	}}}
	for _, step := range []struct {
		edit Edit
		want string
	}{
		{Edit{Set: []string{"a=1,b.c=2,d=3"}}, "map[/a:Int64 /b/c:Int64 /d:Int64 /pin:Float64]"},
		{Edit{Files: []string{"v.yaml"}, Set: []string{"list[1]=2"}}, "map[/b/c:Int64 /d:Int64 /list/1:Int64 /pin:Float64]"},
		{Edit{Unset: []string{"list[0]", "b"}}, "map[/d:Int64 /list/0:Int64 /pin:Float64]"},
		{Edit{SetJSON: []string{"d=3"}, SetString: []string{"pin=1"}, Set: []string{"list=null"}}, "map[]"},
	} {
		if _, err := step.edit.Apply(spec, variantOf("web")); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(spec.Components["web"].NumberTypes); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}

func TestEachFlagWinsOverThoseBeforeIt(t *testing.T) {
	writeFiles(t, map[string]string{"u.yaml": "a: values", "v.yaml": "b: values", "text": "file\n"})
	edit := Edit{
		Files:      []string{"db:u.yaml,v.yaml"},
		SetJSON:    []string{`db:b="json",c="json",list=[9007199254740993,{"k":0.5}]`, `db:{"whole": {"k": 1}}`},
		Set:        []string{"db:c=set,d=set"},
		SetString:  []string{"db:d=1,e=1"},
		SetFile:    []string{"db:e=text,f=text", "db:piped=-"},
		SetLiteral: []string{`db:f=a,b=\{c}`},
		Stdin:      strings.NewReader("input"),
	}
	spec := &api.PackageSpec{}
	if _, err := edit.Apply(spec, variantOf("web", "db")); err != nil {
		t.Fatal(err)
	}
	const want = `{"a":"values","b":"json","c":"set","d":"1","e":"file\n","f":"a,b=\\{c}","list":[9007199254740993,{"k":0.5}],"piped":"input","whole":{"k":1}}`
	if got := string(spec.Components["db"].Values.Raw); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistakesInTheOtherFlags(t *testing.T) {
	writeFiles(t, map[string]string{"binary": "\xff\xfe"})
	for want, edit := range map[string]Edit{
		"write PATH=JSON":       {SetJSON: []string{"a=text"}},
		"is not valid JSON":     {SetJSON: []string{`{"a": 1} more`}},
		"open absent":           {SetFile: []string{"a[0]=absent"}},
		"binary is not UTF-8":   {SetFile: []string{"a=binary"}},
		"write PATH=TEXT":       {SetLiteral: []string{"a"}},
		`has no component "db"`: {SetFile: []string{"db:a=binary"}},
	} {
		_, err := edit.Apply(&api.PackageSpec{}, variantOf("web"))
		if got := fmt.Sprint(err, hint.Of(err)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
