// Package app is what all commands share: the streams, the global flags, and clients made at first use.
package app

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"sync/atomic"
)

// The groups that `kubepkg --help` sorts commands into.
const (
	GroupPackages = "packages"
	GroupInspect  = "inspect"
	GroupPlatform = "platform"
	GroupPublish  = "publish"
	GroupClusters = "clusters"
)

// Env is one run of the program.
type Env struct {
	// Out is for results. Err is for progress, warnings, prompts and errors.
	Out, Err *ui.Stream

	Kubeconfig, Context string
	// As and AsGroups are the identity to impersonate.
	As       string
	AsGroups []string
	Group    string
	// CacheDir is set by Prepare if no flag did.
	CacheDir string
	Verbose  bool

	in          *bufio.Reader
	interactive bool
	store       func() (*store.Store, error)
	warned      sync.Map
	warnings    atomic.Int64
	log         *slog.Logger
}

// NewEnv reads and writes nothing yet.
func NewEnv(in io.Reader, out, errs io.Writer) *Env {
	env := &Env{Out: ui.NewStream(out), Err: ui.NewStream(errs), in: bufio.NewReader(in), interactive: ui.IsTerminal(in) && ui.IsTerminal(errs)}
	env.store = sync.OnceValues(env.connect)
	return env
}

// AddFlags declares the flags that every command takes.
func (e *Env) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&e.Context, "context", "", "the `name` of the kubeconfig's context to use")
	flags.StringVar(&e.As, "as", "", "the `user` or ServiceAccount to act as; the operator and Flux still write with their own rights")
	flags.StringArrayVar(&e.AsGroups, "as-group", nil, "a `group` to act as, with --as (repeatable)")
	flags.StringVar(&e.Group, "api-group", api.DefaultGroup, "the API `group` of kubepkg's objects")
	flags.StringVar(&e.CacheDir, "cache-dir", "", "the `directory` for indexes and charts (default $KUBEPKG_CACHE_DIR, then the user's cache)")
	flags.BoolVar(&e.Verbose, "verbose", false, "say more, and show the logs of the Kubernetes and Helm libraries")
}

// Prepare checks the global flags and fills in their defaults.
func (e *Env) Prepare() error {
	if len(validation.IsDNS1123Subdomain(e.Group)) > 0 || !strings.Contains(e.Group, ".") || len(e.Group) > validation.LabelValueMaxLength {
		return Usagef("--api-group %q is not a lower-case domain name of at most 63 characters, such as packages.example.org", e.Group)
	}
	if e.CacheDir == "" {
		e.CacheDir = os.Getenv("KUBEPKG_CACHE_DIR")
	}
	if e.CacheDir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return hint.With(fmt.Errorf("find a cache directory: %w", err), "pass --cache-dir")
		}
		e.CacheDir = filepath.Join(base, "kubepkg")
	}
	return nil
}

// Store connects at first use, without a request. Its Cluster field is the connection.
func (e *Env) Store() (*store.Store, error) { return e.store() }

func (e *Env) connect() (*store.Store, error) {
	config, err := e.restConfig()
	if err != nil {
		return nil, err
	}
	cluster, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	cluster.OnWarning(e.Warn)
	return store.New(cluster, e.Group)
}

// Warn prints a warning, once however often it is given.
func (e *Env) Warn(message string) {
	if e.log != nil {
		e.log.Warn(message)
	} else if _, seen := e.warned.LoadOrStore(message, true); !seen && (e.warnings.Add(1) <= mostWarnings || e.Verbose) {
		e.Err.Say(ui.Yellow, "warning:", message)
	}
}

const mostWarnings = 100

// CountUnsaidWarnings tells of those that Warn has left out.
func (e *Env) CountUnsaidWarnings() {
	if unsaid := int(e.warnings.Load()) - mostWarnings; unsaid > 0 && !e.Verbose {
		e.Err.Say(ui.Yellow, "warning:", "and "+ui.Count(unsaid, "more warning")+" (--verbose shows all)")
	}
}

// Infof prints a line that is no result.
func (e *Env) Infof(format string, args ...any) {
	e.Err.Printf("%s\n", ui.Wrap(ui.Text(e.Err.Advice(fmt.Sprintf(format, args...))), 0, "", e.Err.Width()))
}
