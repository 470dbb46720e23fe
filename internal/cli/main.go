package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/operatorcmd"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/sandbox"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitDifferences
)

// Main runs the program and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	defer sandbox.Close()
	return Run(ctx, os.Args, app.NewEnv(os.Stdin, os.Stdout, os.Stderr))
}

// Run executes one command line, whose first word is the program.
func Run(ctx context.Context, args []string, env *app.Env) int {
	root, line := NewRoot(env), args[1:]
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl-pkg":
		rename(root, env, "kubectl pkg")
	case operatorcmd.ProgramName:
		root, line = newOperatorRoot(env), operatorcmd.InGoSyntax(line)
	}
	// Whatever fails before a command starts is a fault of the command line.
	started := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	root.SetArgs(line)
	cmd, err := root.ExecuteContextC(ctx)
	env.CountUnsaidWarnings()
	var usage *app.UsageError
	switch {
	case err == nil && env.Out.Err() != nil:
		err = fmt.Errorf("write the output: %w", env.Out.Err())
	case err == nil:
		return exitDone
	case errors.Is(err, app.ErrDifferences):
		return exitDifferences
	case !started || errors.As(err, &usage):
		if err = inPlainWords(cmd, err); len(hint.Of(err)) == 0 {
			err = hint.With(err, "see `%s --help`", cmd.CommandPath())
		}
		printError(env.Err, cmd, err)
		return exitUsage
	case ctx.Err() != nil:
		err = hint.With(errors.New("interrupted"), "run the same command again to finish")
	case apierrors.IsForbidden(err) && kube.Says(err, " cannot ") && len(hint.Of(err)) == 0:
		err = hint.With(err, state.AskForRights)
	case artifact.IsNotFoundAtServer(err) && len(hint.Of(err)) == 0:
		err = hint.With(err, "check the address")
	case errors.Is(err, fs.ErrNotExist) && len(hint.Of(err)) == 0:
		err = hint.With(err, "check the path; a relative one starts at the current directory")
	}
	printError(env.Err, cmd, err)
	return exitFailed
}

// rename makes help and advice name the program as the user typed it.
func rename(root *cobra.Command, env *app.Env, program string) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: program}
	env.Out.Program, env.Err.Program = program, program
	walk(root, func(cmd *cobra.Command) {
		cmd.Long, cmd.Example = env.Out.Advice(cmd.Long), env.Out.Advice(cmd.Example)
	})
}

// routeLibraryLogs keeps the libraries quiet unless --verbose is set.
func routeLibraryLogs(env *app.Env) {
	handler := slog.DiscardHandler
	if env.Verbose {
		handler = slog.NewTextHandler(env.Err, nil)
	}
	slog.SetDefault(slog.New(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	// Helm logs the values that it cannot merge, and those may come from Secrets.
	log.SetOutput(io.Discard)
}

func printError(out *ui.Stream, cmd *cobra.Command, err error) {
	out.Say(ui.Red, "error:", strings.TrimSpace(err.Error()))
	for _, next := range hint.Of(err) {
		out.Say(ui.Cyan, "hint:", withSourceFlags(withPlatformFile(next, cmd), cmd))
	}
}
