// Package atomicfile writes files that are whole or absent, whatever happens to the writer.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// File is a file being written under a hidden name beside its final one.
type File struct {
	*os.File
	path string
}

// Create starts a file that appears at path on Commit. It makes the missing directories.
// The caller defers Discard.
func Create(path string, perm fs.FileMode) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("write %s: it is not a regular file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, failure(path, err)
	}
	partial := filepath.Join(filepath.Dir(path), ".partial-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, failure(path, err)
	}
	return &File{File: file, path: path}, nil
}

// Commit flushes the content to the disk and gives it its name.
func (f *File) Commit() error {
	if err := f.Sync(); err != nil {
		return failure(f.path, err)
	}
	return f.CommitUnsynced()
}

// CommitUnsynced renames without waiting for the disk. It suits caches, whose readers check what they read.
func (f *File) CommitUnsynced() error {
	if err := f.Close(); err != nil {
		return failure(f.path, err)
	}
	// Windows refuses to replace a file while someone reads it, so there this tries for a while.
	return failure(f.path, robustio.Rename(f.Name(), f.path))
}

// Discard removes the file unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces the file at path.
func Write(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, (*File).Commit)
}

// WriteUnsynced is Write for caches.
func WriteUnsynced(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, (*File).CommitUnsynced)
}

func write(path string, data []byte, perm fs.FileMode, commit func(*File) error) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(data); err != nil {
		return failure(path, err)
	}
	return commit(file)
}

// failure names the file that the caller knows, not the hidden one.
func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
