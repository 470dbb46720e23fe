// Package sops reads and writes encrypted files through the sops program, which holds the keys.
package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// File is a YAML or JSON file that sops has encrypted.
type File struct {
	Name string
	Text []byte
	// MAC is encrypted too, and covers all of the content.
	MAC string
	// Documents have their cipher texts, and lack what sops has added.
	Documents []map[string]any
}

// Parse runs no program, since sops leaves a file's keys readable.
func Parse(name string, data []byte) (*File, error) {
	f := &File{Name: name, Text: yamlfile.Text(data)}
	documents, err := documentsOf(name, data)
	for _, document := range documents {
		if added, isMap := document["sops"].(map[string]any); isMap && added["mac"] != nil {
			f.MAC = fmt.Sprint(added["mac"])
			delete(document, "sops")
		}
	}
	if f.Documents = documents; err == nil && f.MAC == "" {
		err = hint.With(fmt.Errorf("%s: it is not encrypted with sops", name), "encrypt it with `sops encrypt --in-place %s`, or list it under values", hint.Word(name))
	}
	return f, err
}

// documentsOf words its own errors, since those of the parser may quote a secret.
func documentsOf(name string, data []byte) (tables []map[string]any, _ error) {
	documents, err := yamlfile.Parse(name, data)
	for _, document := range documents {
		table, _, failure := document.Values()
		tables, err = append(tables, table), errors.Join(err, failure)
	}
	if mistake, found := errors.AsType[*yamlfile.Error](err); found {
		return nil, &yamlfile.Error{Position: mistake.Position, Message: "not a valid YAML map", Remedy: "restore the file, and edit it only with sops"}
	}
	return tables, err
}

// Values merges the documents.
func (f *File) Values() map[string]any { return values.Merge(f.Documents...) }

// IsCipherText reports whether a value of a document is encrypted.
func IsCipherText(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, "ENC[AES256_GCM,")
}

// Decrypt returns the documents in the clear. Only the cipher text touches the disk.
func (f *File) Decrypt(ctx context.Context) ([]map[string]any, error) {
	copied, err := os.CreateTemp("", "kubepkg-sops-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(copied.Name()) }()
	_, err = copied.Write(f.Text)
	if err := errors.Join(err, copied.Close()); err != nil {
		return nil, err
	}
	format := "yaml"
	if strings.EqualFold(filepath.Ext(f.Name), ".json") {
		format = "json"
	}
	clearText, err := run(ctx, "", nil, "--decrypt", "--input-type", format, "--output-type", format, copied.Name())
	if err != nil {
		return nil, hint.With(fmt.Errorf("decrypt %s: %w", f.Name, err), "`sops decrypt %s` must work here", hint.Word(f.Name))
	}
	return documentsOf(f.Name, clearText)
}

// Encrypt follows the user's rules for a path: those of the .sops.yaml nearest to it, or else those that hold in the current directory.
func Encrypt(ctx context.Context, path string, table map[string]any) ([]byte, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	clearText, err := yamlfile.Marshal(table)
	if err != nil {
		return nil, err
	}
	text, err := run(ctx, rulesDir(absolute), clearText, "encrypt", "--filename-override", absolute)
	if err != nil {
		return nil, hint.With(fmt.Errorf("encrypt %s: %w", path, err), "it takes sops 3.10 or later, and a .sops.yaml with a creation rule for that path")
	}
	encrypted, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	for pointer, value := range values.Leaves(encrypted.Values()) {
		if value != nil && value != "" && !IsCipherText(value) {
			return nil, hint.With(fmt.Errorf("your sops rules leave %s in %s in the clear", pointer, path), "give that path a creation rule without encrypted_regex")
		}
	}
	return text, nil
}

func rulesDir(path string) string {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".sops.yaml")); err == nil {
			return dir
		}
	}
	return ""
}

func run(ctx context.Context, dir string, input []byte, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "sops", args...)
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(input)
	output, err := cmd.Output()
	if failed, exited := errors.AsType[*exec.ExitError](err); exited {
		cause, _, _ := strings.Cut(strings.TrimSpace(string(failed.Stderr)), "\n")
		return nil, fmt.Errorf("sops: %s", cause)
	} else if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("there is no sops on PATH")
	}
	return output, err
}
