package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// state is one file of a helmfile, as `helmfile build` prints it.
type state struct {
	// dir is where its paths start.
	dir          string
	Namespace    string                         `json:"namespace"`
	KubeContext  string                         `json:"kubeContext"`
	Environments map[string]helmfileEnvironment `json:"environments"`
	Defaults     map[string]any                 `json:"helmDefaults"`
	Repositories []helmfileRepository           `json:"repositories"`
	Releases     []map[string]any               `json:"releases"`
	Hooks        []struct{ Command string }     `json:"hooks"`
	Values       map[string]any                 `json:"renderedvalues"`
}

type helmfileEnvironment struct {
	KubeContext string
	// Secrets are the paths of encrypted files, whose values helmfile gives to its templates in the clear.
	Secrets []string
}

type helmfileRepository struct {
	Name, URL, Username, CAFile, CertFile, Keyring string
	OCI, PlainHTTP, Verify                         bool
}

// helmfileRelease has the fields of a release that are carried over.
type helmfileRelease struct {
	Name, Namespace, Chart, Version, KubeContext string
	Condition, MissingFileHandler                string
	ValuesPathPrefix                             string
	Installed, Wait, Atomic                      *bool
	Timeout, HistoryMax                          int32
	PlainHTTP                                    bool
	Needs                                        []string
	// Each of these is a path, or stands inline.
	Values, Secrets, StrategicMergePatches, JSONPatches []any
	Set, SetString                                      []helmfileSetting
	Hooks                                               []struct{ Command string }
}

type helmfileSetting struct {
	Name, File string
	Value      any
	Values     []any
}

var sourceLine = regexp.MustCompile(`(?m)^---\r?\n# +Source: (.*?)\r?\n`)

// build has helmfile resolve an environment.
func (in HelmfileInput) build(ctx context.Context, environment string, more ...string) (states []*state, _ error) {
	// helmfile fetches each chart to build a state, unless it is given one to take in their place. It still prints their own.
	args := []string{"--environment", environment, "--chart", "kubepkg-import/none", "--no-color", "build"}
	if in.File != "" {
		args = append(args, "--file", in.File)
	}
	cmd := exec.CommandContext(ctx, "helmfile", append(args, more...)...)
	cmd.Env = append(os.Environ(), "HELMFILE_UPGRADE_NOTICE_DISABLED=1")
	output, err := cmd.Output()
	if failed, exited := errors.AsType[*exec.ExitError](err); exited {
		err = fmt.Errorf("helmfile cannot resolve the environment %s: %s", environment, bytes.TrimSpace(failed.Stderr))
		if bytes.Contains(failed.Stderr, []byte("kubepkg-import")) {
			return nil, hint.With(err, "a release with dependencies or forceNamespace needs its chart fetched, and cannot be imported; leave it out with --selector name!=NAME")
		}
		return nil, hint.With(err, "`helmfile build` must work here, with the same variables; --env names an environment")
	} else if err != nil {
		return nil, hint.With(err, "the helmfile program resolves the file, and must be on PATH")
	}
	sources, documents := sourceLine.FindAllSubmatch(output, -1), sourceLine.Split(string(output), -1)[1:]
	for i, document := range documents {
		table, _, err := values.Parse("the output of helmfile build", []byte(document))
		s := &state{dir: filepath.Dir(strings.TrimSpace(string(sources[i][1])))}
		if err == nil {
			err = decode(table, s)
		}
		if err != nil {
			return nil, err
		}
		states = append(states, s)
	}
	return states, nil
}

// decode keeps every digit of a number, and passes over the fields that into does not have.
func decode[T any](table map[string]any, into *T) error {
	text, err := values.Encode(table)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
