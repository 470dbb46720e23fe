package app

import (
	"cmp"
	"log/slog"
	"time"

	"k8s.io/klog/v2"
)

// LogOptions change the form of a log. The zero value logs JSON lines, or text on a terminal.
type LogOptions struct {
	// Development stands for text at the debug level, unless other fields say otherwise.
	Development bool
	Level       slog.Leveler
	Text        *bool
	Time        func(time.Time) slog.Value
}

// Log turns the run into a service: from now on warnings go to the structured log that it returns.
func (e *Env) Log(o LogOptions) *slog.Logger {
	options := &slog.HandlerOptions{Level: o.Level}
	if o.Level == nil && (e.Verbose || o.Development) {
		options.Level = slog.LevelDebug
	}
	if o.Time != nil {
		options.ReplaceAttr = func(groups []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime && len(groups) == 0 {
				attr.Value = o.Time(attr.Value.Time())
			}
			return attr
		}
	}
	e.log = slog.New(slog.NewJSONHandler(e.Err, options))
	if *cmp.Or(o.Text, new(e.Err.Terminal || o.Development)) {
		e.log = slog.New(slog.NewTextHandler(e.Err, options))
	}
	klog.SetSlogLogger(e.log)
	return e.log
}
