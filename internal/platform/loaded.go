package platform

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// Loaded is a platform file with its lock.
type Loaded struct {
	*file.File
	Lock *file.Lock
	Path string
	// Carried has its text and, as they are read, the files that it names.
	Carried Carried
	// IsCarried says that all of it is from a bundle.
	IsCarried bool
}

func (f *Loaded) read(path string) (name string, data []byte, err error) {
	name = file.Resolve(filepath.Dir(f.Path), path)
	if data, isRead := f.Carried.Files[path]; isRead {
		return name, data, nil
	} else if f.IsCarried {
		return name, nil, hint.With(fmt.Errorf("the bundle does not have %s", path), "it was made for the environment %s", f.Carried.Environment)
	}
	if data, err = yamlfile.Read(name); errors.Is(err, fs.ErrNotExist) {
		return name, nil, hint.With(fmt.Errorf("there is no file %s", name), "paths are relative to the platform file")
	} else if err == nil {
		f.Carried.Files[path] = data
	}
	return name, data, err
}

// SaveLock writes the lock if it has changed, and reports whether it did.
func (f *Loaded) SaveLock() (bool, error) {
	was, _ := file.ParseLock("", f.Carried.Lock) // One that was there has been read before.
	if api.EqualJSON(was, f.Lock) {
		return false, nil
	}
	text, err := f.Lock.Marshal()
	if err == nil {
		err = atomicfile.Write(file.LockPath(f.Path), text, 0o644)
	}
	if err != nil {
		return false, hint.With(fmt.Errorf("write the lock: %w", err), "run `kubepkg lock` where the folder can be written")
	}
	f.Carried.Lock = text
	return true, nil
}

// Find returns the platform file that a path names, itself or as its folder, or "". The path "" is the current directory.
func Find(path string) string {
	path = fileAt(path)
	// A pipe could not be read again.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if data, err := yamlfile.Read(path); err == nil && file.Is(data) {
		return path
	}
	return ""
}

func fileAt(path string) string {
	if info, err := os.Stat(cmp.Or(path, ".")); err == nil && info.IsDir() {
		return filepath.Join(path, file.Name)
	}
	return path
}

// Load reads the platform file that a path names, itself or as its folder. If there is no such file, it takes
// the one that fromBundle gives, unless that is nil.
func Load(path string, fromBundle func() (*Carried, error), warn func(string)) (f *Loaded, err error) {
	f = &Loaded{Path: fileAt(path), Lock: file.NewLock(), Carried: Carried{Files: map[string][]byte{}}}
	switch f.Carried.File, err = yamlfile.Read(f.Path); {
	case errors.Is(err, fs.ErrNotExist) && fromBundle != nil:
		var carried *Carried
		if carried, err = fromBundle(); err == nil {
			f.Carried, f.IsCarried = *carried, true
		}
	case errors.Is(err, fs.ErrNotExist):
		err = hint.With(fmt.Errorf("there is no %s", f.Path), "name a platform file with -f, or make one with `kubepkg import cluster -o DIR`")
	case err == nil:
		if f.Carried.Lock, err = yamlfile.Read(file.LockPath(f.Path)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	var warnings []yamlfile.Warning
	if f.File, warnings, err = file.Parse(f.Path, f.Carried.File); err == nil && f.Carried.Lock != nil {
		f.Lock, err = file.ParseLock(file.LockPath(f.Path), f.Carried.Lock)
	}
	for _, warning := range warnings {
		warn(warning.String())
	}
	return f, err
}

// Compile starts a Run of an environment. The name "" means the bundle's environment, or else the default one.
func (f *Loaded) Compile(environment string, locked bool) (run Run, err error) {
	name := cmp.Or(environment, f.Carried.Environment, file.DefaultEnvironment)
	run = Run{Dir: filepath.Dir(f.Path), Pins: f.Lock.Environments[name], Locked: locked, Chosen: environment != ""}
	run.Compiled, err = f.File.Compile(name, f.read)
	return run, err
}
