// Package diagnosis words what a failed wait has found: the last lines of a log, and warning events.
//
// The evidence and the secrets that are known go in, and a short text comes out. Its secrets are blanked,
// and it has no character that commands a terminal. A log whose secrets cannot all be read is left out.
package diagnosis

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// The limits are in bytes, and together fit the message of a condition.
const (
	maxLine   = 300
	maxLog    = 2400
	maxEvents = 4
)

// readTime is how long the Secrets may be read, which is most often after a deadline.
const readTime = 10 * time.Second

// Input is what a diagnosis is made from.
type Input struct {
	Evidence *health.Evidence
	// Known has the values that came from Secrets, and may be nil.
	Known *values.Redactor
	// Release reads the release that has failed. It may return nil.
	Release func(context.Context) (*release.Release, error)
}

// Write returns "" if the evidence has nothing to show. It must be called before a hook's Secrets are deleted.
func Write(ctx context.Context, cluster *kube.Cluster, in Input) string {
	return write(ctx, cluster, in, format)
}

// WholeLog is Write for a log alone, of which it leaves nothing out.
func WholeLog(ctx context.Context, cluster *kube.Cluster, in Input) string {
	return write(ctx, cluster, in, func(evidence *health.Evidence, blank func(string) string) string {
		lines := strings.Split(strings.TrimRight(blank(evidence.Log), "\r\n"), "\n")
		for i, line := range lines {
			lines[i] = printable(strings.TrimSuffix(line, "\r"))
		}
		return strings.Join(lines, "\n")
	})
}

func write(ctx context.Context, cluster *kube.Cluster, in Input, format func(*health.Evidence, func(string) string) string) string {
	if in.Evidence == nil || in.Evidence.Log == "" && len(in.Evidence.Events) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTime)
	defer cancel()
	found, err := gatherSecrets(ctx, cluster, in)
	if err != nil {
		return printable(in.Known.Text(fmt.Sprintf("logs and events are not shown, since the secrets in them could not be blanked: %v", err)))
	}
	return format(in.Evidence, func(text string) string { return blank(text, in.Known, found) })
}

// format blanks before it cuts, so that no part of a secret is left.
func format(evidence *health.Evidence, blank func(string) string) string {
	var lines []string
	if log := lastLines(blank(evidence.Log)); len(log) > 0 {
		title := fmt.Sprintf("log of container %s in pod %s/%s", evidence.Container, evidence.Pod.Namespace, evidence.Pod.Name)
		if evidence.Previous {
			title += ", before its last restart"
		}
		lines = append([]string{title + ":"}, log...)
	}
	if events := lastEvents(evidence.Events, blank); len(events) > 0 {
		lines = append(append(lines, "warning events:"), events...)
	}
	return strings.Join(lines, "\n")
}

func lastLines(log string) (lines []string) {
	size := 0
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if line = strings.TrimRightFunc(line, unicode.IsSpace); line == "" {
			continue
		}
		// The bar keeps a line from passing for one of kubepkg's own.
		line = "  | " + clip(printable(line))
		if size += len(line) + 1; size > maxLog {
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return lines
}

func lastEvents(events []corev1.Event, blank func(string) string) (lines []string) {
	for _, event := range slices.Backward(events) {
		text := blank(fmt.Sprintf("%s %s: %s: %s", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Reason, event.Message))
		line := "  " + clip(printable(strings.Join(strings.Fields(text), " ")))
		if len(lines) < maxEvents && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	slices.Reverse(lines)
	return lines
}

func clip(line string) string {
	if len(line) <= maxLine {
		return line
	}
	return strings.ToValidUTF8(line[:maxLine], "") + "…"
}

// printable spells out what is not text. It cannot be left to the CLI, since kubectl prints a status as it is.
func printable(line string) string {
	var text strings.Builder
	for _, r := range line {
		if r == '\t' || unicode.IsGraphic(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return text.String()
}
