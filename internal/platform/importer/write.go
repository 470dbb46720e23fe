package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// longestInline is the size of the JSON of the largest values that get no file.
const longestInline = 70

// Folder says where and how a Draft is written.
type Folder struct {
	Dir, Name string
	// Sops encrypts the secret values. Without it, the file refers to Secrets.
	Sops bool
}

// Check refuses a folder that has a platform file or a lock already.
func (f Folder) Check() error {
	for _, name := range []string{file.Name, file.LockPath(file.Name)} {
		if _, err := os.Lstat(filepath.Join(f.Dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return hint.With(cmp.Or(err, fmt.Errorf("%s exists", filepath.Join(f.Dir, name))), "give another folder with -o, or delete that file")
		}
	}
	return nil
}

// Written is what a folder has got.
type Written struct {
	Packages     int
	Environments []string
	// Secret has the paths of the values that are not written in the clear, by package.
	Secret map[string][]string
	Notes  []Note
}

// writer lays the files out in memory, so that a failure leaves nothing behind.
type writer struct {
	Folder
	ctx     context.Context
	files   artifact.Files
	written Written
	err     error
}

// Write overwrites no file.
func (d *Draft) Write(ctx context.Context, to Folder) (*Written, error) {
	w := &writer{Folder: to, ctx: ctx, files: artifact.Files{}, written: Written{Secret: map[string][]string{}}}
	f := &file.File{
		APIVersion: api.FileVersion, Kind: file.Kind, Name: to.Name,
		Repositories: d.repositories, Packages: map[string]file.Package{}, Environments: map[string]file.Environment{},
	}
	var names []string
	for _, env := range d.environments {
		f.Environments[env.name] = file.Environment{Context: env.context, Packages: map[string]file.Package{}}
		names, w.written.Environments = slices.AppendSeq(names, maps.Keys(env.packages)), append(w.written.Environments, env.name)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		w.addPackage(f, name, d.environments)
	}
	if only := f.Environments[file.DefaultEnvironment]; len(f.Environments) == 1 && only.Context == "" {
		delete(f.Environments, file.DefaultEnvironment)
	}
	f.Defaults, w.written.Packages = sharePolicy(f.Packages), len(f.Packages)
	text, err := f.Marshal()
	if err := cmp.Or(w.err, err); err != nil {
		return nil, err
	}
	if d.pins != nil {
		for name, pin := range d.pins {
			pin.Path = f.Packages[name].Path
			d.pins[name] = pin
		}
		lock := file.NewLock()
		lock.Environments[file.DefaultEnvironment] = d.pins
		if w.files[file.LockPath(file.Name)], err = lock.Marshal(); err != nil {
			return nil, err
		}
	}
	// The platform file comes last, so that an import which was cut short can be run again.
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		if err := atomicfile.Write(filepath.Join(to.Dir, name), w.files[name], 0o644); err != nil {
			return nil, err
		}
	}
	place := filepath.Join(to.Dir, file.Name)
	w.written.Notes = withLines(slices.Concat(d.notes, w.written.Notes), place, text)
	return &w.written, atomicfile.Write(place, text, 0o644)
}

func withLines(notes []Note, place string, text []byte) []Note {
	document, err := yamlfile.Only(place, text)
	for i, note := range notes {
		if note.fillIn != "" && err == nil {
			notes[i].Text += fmt.Sprintf("; fill in its chart at %s, or give it a path and no version, and remove its `enabled: false`", document.Locate("packages", note.fillIn, "chart"))
		}
	}
	if _, _, err := file.Parse(place, text); err != nil {
		notes = append(notes, Note{About: "the file needs an edit", Text: err.Error()})
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return strings.Compare(a.About, b.About) })
	return notes
}

func (w *writer) fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *writer) addPackage(f *file.File, name string, environments []*environment) {
	var (
		having                    []string
		forms                     []file.Package
		layers, secret, encrypted [][]layer
		set                       [][]string
		patches                   [][]file.Patch
	)
	for _, env := range environments {
		e := env.packages[name]
		if e == nil {
			f.Environments[env.name].Packages[name] = file.Package{Enabled: new(false)}
			continue
		}
		form := e.Package
		form.Path, form.Set, form.Patches = w.placeContent(e), nil, nil
		if len(e.secret) > 0 && !w.Sops {
			form.ValuesFrom = []api.ValuesReference{{Kind: "Secret", Name: e.secretName}}
		}
		having, forms, set, patches = append(having, env.name), append(forms, form), append(set, e.Set), append(patches, e.Patches)
		layers, secret, encrypted = append(layers, e.layers), append(secret, []layer{{table: e.secret}}), append(encrypted, e.encrypted)
	}
	w.accountForSecrets(name, environments)
	base, overlays, err := shareFields(forms)
	if w.fail(err); err != nil {
		return
	}
	commonLayers, layers := shareValues(layers)
	commonSecret, secret := shareValues(secret)
	commonEncrypted, encrypted := sharePrefix(encrypted, sameLayer)
	base.Set, set = sharePrefix(set, api.EqualJSON)
	base.Patches, patches = sharePrefix(patches, api.EqualJSON)
	base.Values, base.Secrets = w.placeValues(name, commonLayers), w.placeSecrets(name, commonSecret, commonEncrypted)
	f.Packages[name] = base
	for i, overlay := range overlays {
		own := name + "." + NameOf(having[i])
		overlay.Values, overlay.Secrets = w.placeValues(own, layers[i]), w.placeSecrets(own, secret[i], encrypted[i])
		if overlay.Set, overlay.Patches = set[i], patches[i]; !api.EqualJSON(overlay, file.Package{}) {
			f.Environments[having[i]].Packages[name] = overlay
		}
	}
}

// accountForSecrets lists a package's secret values, and says where a Secret cannot stand in for encrypted files.
func (w *writer) accountForSecrets(name string, environments []*environment) {
	var paths []string
	var tables []map[string]any
	for _, env := range environments {
		e := env.packages[name]
		if e == nil || len(e.secret) == 0 {
			continue
		}
		if e.needsSops && !w.Sops {
			w.fail(hint.With(fmt.Errorf("%s has values from the encrypted files of the environment %s", e.Ref, env.name), "pass --sops, which keeps them encrypted"))
		}
		for pointer := range values.Leaves(e.secret) {
			paths = append(paths, strings.Join(values.Steps(pointer), "."))
		}
		tables = append(tables, e.secret)
	}
	if len(paths) > 0 {
		w.written.Secret[name] = slices.Compact(slices.Sorted(slices.Values(paths)))
	}
	if !w.Sops && len(slices.CompactFunc(tables, api.EqualJSON)) > 1 {
		w.written.Notes = append(w.written.Notes, Note{
			About: name, Text: "its secret values differ between environments, and each cluster keeps those that it runs, whatever --env says; --sops writes them for each environment",
		})
	}
}

// placeValues joins the neighbours that have no file, and gives them one if they are long.
func (w *writer) placeValues(name string, layers []layer) (placed []file.Values) {
	for len(layers) > 0 {
		next, n := layers[0], 1
		if next.path == "" {
			for n < len(layers) && layers[n].path == "" {
				n++
			}
			next.table = mergeLayers(layers[:n])
		}
		layers = layers[n:]
		asJSON, err := values.Encode(next.table)
		switch w.fail(err); {
		case len(next.table) == 0:
		case next.path == "" && len(asJSON) <= longestInline:
			placed = append(placed, file.Values{Inline: next.table})
		default:
			if next.text == nil {
				next.text, err = yamlfile.Tidy(next.table, nil)
				w.fail(err)
			}
			placed = append(placed, file.Values{Path: w.place(cmp.Or(next.path, "values/"+name+".yaml"), artifact.Files{"": next.text})})
		}
	}
	return placed
}

func (w *writer) placeSecrets(name string, secret, encrypted []layer) (paths []string) {
	if table := mergeLayers(secret); len(table) > 0 && w.Sops && w.err == nil {
		preferred := "secrets/" + name + ".sops.yaml"
		text, err := sops.Encrypt(w.ctx, filepath.Join(w.Dir, preferred), table)
		w.fail(err)
		paths = append(paths, w.place(preferred, artifact.Files{"": text}))
	}
	for _, l := range encrypted {
		paths = append(paths, w.place(l.path, artifact.Files{"": l.text}))
	}
	return paths
}

// placeContent returns the path of an entry's local content, or "".
func (w *writer) placeContent(e *entry) string {
	dir, _ := filepath.Abs(w.Dir) // It fails only without a current directory, and then no file can be written.
	relative, err := filepath.Rel(dir, e.outside)
	switch {
	case e.outside != "" && err == nil && filepath.IsLocal(relative):
		return "./" + filepath.ToSlash(relative)
	case e.content != nil:
		return "./" + w.place(e.Path, e.content)
	case e.outside != "" && err == nil:
		return filepath.ToSlash(relative)
	}
	return e.outside
}

// place puts a file, whose name is "", or a folder at a path. It numbers a path that has something else, and returns the one that it took.
func (w *writer) place(preferred string, content artifact.Files) string {
	for n := 1; ; n++ {
		at := preferred
		if stem, extension, dotted := strings.Cut(path.Base(preferred), "."); n > 1 {
			if at = path.Join(path.Dir(preferred), fmt.Sprintf("%s-%d", stem, n)); dotted {
				at += "." + extension
			}
		}
		if w.fits(at, content) {
			for name, data := range content {
				w.files[path.Join(at, name)] = data
			}
			return at
		}
	}
}

// fits reports whether a path is free, or has just this content.
func (w *writer) fits(at string, content artifact.Files) bool {
	there := artifact.Files{}
	for name, data := range w.files {
		if name == at || strings.HasPrefix(name, at+"/") {
			there[strings.TrimPrefix(name[len(at):], "/")] = data
		}
	}
	if info, err := os.Stat(filepath.Join(w.Dir, at)); err == nil && len(there) == 0 {
		if there[""], err = os.ReadFile(filepath.Join(w.Dir, at)); info.IsDir() {
			there, err = artifact.ReadFiles(os.DirFS(filepath.Join(w.Dir, at)))
		}
		if err != nil {
			return false // What cannot be read is something else.
		}
	}
	return at != file.Name && (len(there) == 0 || maps.EqualFunc(there, content, bytes.Equal))
}
