package operatorcmd

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// ProgramName is what kubepkg 1.3 calls its operator.
const ProgramName = "kubepkg-operator"

// InGoSyntax spells the flags of a command line as pflag does. Go's own flags take one dash as well as two.
func InGoSyntax(args []string) []string {
	spelt := make([]string, len(args))
	for i, arg := range args {
		if spelt[i] = arg; len(arg) > 2 && arg[0] == '-' && unicode.IsLetter(rune(arg[1])) {
			spelt[i] = "-" + arg
		}
	}
	return spelt
}

// legacyFlags are those of kubepkg 1.3's operator that this one has only for its sake.
type legacyFlags struct {
	log app.LogOptions
	// idle has why each flag that was given has no effect.
	idle map[string]string
}

var timeEncodings = map[string]func(time.Time) slog.Value{
	"epoch":       func(t time.Time) slog.Value { return slog.Float64Value(float64(t.UnixNano()) / float64(time.Second)) },
	"millis":      func(t time.Time) slog.Value { return slog.Int64Value(t.UnixMilli()) },
	"nano":        func(t time.Time) slog.Value { return slog.Int64Value(t.UnixNano()) },
	"iso8601":     func(t time.Time) slog.Value { return slog.StringValue(t.Format("2006-01-02T15:04:05.000Z0700")) },
	"rfc3339":     func(t time.Time) slog.Value { return slog.StringValue(t.Format(time.RFC3339)) },
	"rfc3339nano": func(t time.Time) slog.Value { return slog.StringValue(t.Format(time.RFC3339Nano)) },
}

func (f *legacyFlags) add(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.idle = map[string]string{}
	for name, why := range map[string]string{
		"argo-namespace": "there is no argo backend", "argo-project": "there is no argo backend",
		"nelm-binary": "there is no werf backend", "zap-stacktrace-level": "the log has no stack traces",
	} {
		own.Func(name, "", func(string) error { f.idle[name] = why; return nil })
	}
	own.BoolVar(&f.log.Development, "zap-devel", false, "")
	own.Func("zap-log-level", "", f.setLevel)
	own.Func("zap-encoder", "", func(encoder string) error {
		if f.log.Text = new(encoder == "console"); encoder != "console" && encoder != "json" {
			return errors.New("use json or console")
		}
		return nil
	})
	own.Func("zap-time-encoding", "", func(name string) error {
		if f.log.Time = timeEncodings[strings.ToLower(name)]; f.log.Time == nil {
			return errors.New("use epoch, millis, nano, iso8601, rfc3339 or rfc3339nano")
		}
		return nil
	})
	own.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(own)
}

func (f *legacyFlags) setLevel(text string) error {
	if verbosity, err := strconv.Atoi(text); err == nil && verbosity > 0 {
		text = "debug"
	}
	level, known := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "error": slog.LevelError, "panic": slog.LevelError + 1}[strings.ToLower(text)]
	if f.log.Level = level; !known {
		return errors.New("use debug, info, error, panic or a number above zero")
	}
	return nil
}

func (f *legacyFlags) warn(log *slog.Logger) {
	for _, name := range slices.Sorted(maps.Keys(f.idle)) {
		log.Warn("--" + name + " has no effect: " + f.idle[name])
	}
}
