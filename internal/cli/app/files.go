package app

import (
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
)

// checkedFile is a saved plan or a lock.
type checkedFile[T any] interface {
	*T
	Check(file string) error
}

// ReadChecked reads one.
func ReadChecked[T any, P checkedFile[T]](path string) (*T, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	// The header is checked first, so that a wrong file does not produce errors about unknown fields.
	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	file := new(T)
	if yaml.Unmarshal(yamlfile.Text(data), &header) == nil {
		if bare, err := yamlfile.Marshal(header); err == nil && yaml.Unmarshal(bare, file) == nil {
			if err := P(file).Check(path); err != nil {
				return nil, err
			}
		}
	}
	if _, err := yamlfile.Unmarshal(path, data, file); err != nil {
		return nil, err
	}
	return file, P(file).Check(path)
}

// WriteOutput writes to the file that -o names, or to standard output for "" and "-".
func (e *Env) WriteOutput(path string, text []byte) error {
	if IsStdout(path) {
		_, err := e.Out.Write(text)
		return err
	}
	return atomicfile.Write(path, text, 0o644)
}

// IsStdout reports whether the value of -o means standard output.
func IsStdout(path string) bool { return path == "" || path == "-" }
