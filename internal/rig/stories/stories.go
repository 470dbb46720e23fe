// Package stories runs the user stories in testdata/stories, whose README describes the commands.
//
// A story is a testscript file, and each gets a World of its own. Every story is written as if it had the cluster
// to itself: its names are swapped for the World's on the way in, and back on the way out. What a command
// prints reaches the script unchanged, but for those names and for what differs from run to run.
package stories

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	// namespace stands for the World's ID. The two are equally long, so the columns of a table stay in line.
	namespace = "tutorial"
	// offlinePrefix starts the file name of a story that has no cluster.
	offlinePrefix = "offline-"
)

// Run runs each story in dir as a parallel subtest. With update, it writes the expected output again.
func Run(t *testing.T, dir string, update bool) {
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUp, Cmds: commands, Condition: holds, UpdateScripts: update, RequireUniqueNames: true})
}

type story struct {
	world *world.World
	// proxy records the requests of the latest command. It is nil without a cluster.
	proxy *proxy.Proxy
	// toWorld and toStory translate names.
	toWorld, toStory *strings.Replacer
	digests          digestNumbers
}

type storyKey struct{}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	s := &story{digests: digestNumbers{}}
	if strings.HasPrefix(filepath.Base(t.Name()), offlinePrefix) {
		s.world = world.Offline(t)
		s.world.Group = api.DefaultGroup
	} else {
		s.world = world.Borrow(t)
		s.proxy = s.world.Proxy()
	}
	w := s.world
	w.Dir = env.WorkDir
	// Labels and annotations have the default group in every World, so only these two uses of it change.
	s.toWorld = strings.NewReplacer(namespace, w.ID, "apiVersion: "+api.DefaultGroup+"/", "apiVersion: "+w.Group+"/", "s."+api.DefaultGroup, "s."+w.Group)
	s.toStory = strings.NewReplacer(w.Group, api.DefaultGroup, w.ID, namespace, w.Dir, "$WORK", w.Repo.Site.URL, "$SITE", fixture.Host(w.Repo.Registry), "$REGISTRY")
	env.Values[storyKey{}] = s
	return s.translateInputs()
}

// translateInputs puts the World's names into all of the story's files but the expected output.
func (s *story) translateInputs() error {
	return filepath.WalkDir(s.world.Dir, func(path string, entry fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); err != nil || entry.IsDir() || ext == ".out" || ext == ".err" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(s.toWorld.Replace(string(text))), 0o600)
	})
}

// holds knows one condition, for a story that quotes what the usual version of the API server says.
func holds(condition string) (bool, error) {
	if condition != "other-kubernetes" {
		return false, fmt.Errorf("there is no condition %s", condition)
	}
	return os.Getenv(tools.KubernetesEnv) != "", nil
}
