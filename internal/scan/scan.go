// Package scan has Trivy look for vulnerabilities in images.
//
// Image references go in, and counts by severity come out. Trivy is a program that the user installs.
package scan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// atOnce bounds the scans, each of which holds its image's files in memory.
const atOnce = 4

// Severities are Trivy's, worst first. The last is for a vulnerability that nobody has rated.
var Severities = []string{"CRITICAL", "HIGH", "MEDIUM", "LOW", "UNKNOWN"}

// Counts has the number of distinct vulnerabilities for each of Severities.
type Counts map[string]int

// Reaches reports whether a vulnerability has a rated severity, or a worse one.
func (c Counts) Reaches(severity string) bool {
	return slices.ContainsFunc(Severities[:slices.Index(Severities, severity)+1], func(s string) bool { return c[s] > 0 })
}

// Result is one image's. Its Counts are nil if it has an Err.
type Result struct {
	Counts Counts
	Err    error
}

// Scanner runs Trivy.
type Scanner struct {
	Program string
	// Args come before the image.
	Args []string
	// Client has the logins that Trivy is given.
	Client *artifact.Client
	// OnStart and OnEnd are called from any goroutine.
	OnStart, OnEnd func(image string)
}

// Scan returns a result for each image. The first is scanned alone, since two runs of Trivy
// that both download its database can crash each other.
func (s *Scanner) Scan(ctx context.Context, images []artifact.Reference) ([]Result, error) {
	results := make([]Result, len(images))
	if len(images) == 0 {
		return results, nil
	}
	if _, err := exec.LookPath(s.Program); err != nil {
		return nil, hint.With(fmt.Errorf("cannot run Trivy: %w", err), "install it, or name the program with --trivy")
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, image := range images {
		group.Go(func() error {
			s.OnStart(image.String())
			defer s.OnEnd(image.String())
			results[i].Counts, results[i].Err = s.scan(ctx, image)
			return nil
		})
		if i == 0 {
			_ = group.Wait() // The errors are in results.
		}
	}
	_ = group.Wait()
	return results, context.Cause(ctx)
}

func (s *Scanner) scan(ctx context.Context, image artifact.Reference) (Counts, error) {
	trivy := exec.CommandContext(ctx, s.Program, slices.Concat([]string{"image", "--quiet", "--format", "json", "--scanners", "vuln"}, s.Args, []string{image.String()})...)
	// Trivy's cache on disk admits one process at a time. The user's own settings come later, and win.
	trivy.Env = []string{"TRIVY_CACHE_BACKEND=memory"}
	if s.Client.ReachesInPlain(image.URL()) {
		trivy.Env = append(trivy.Env, "TRIVY_INSECURE=true")
	}
	trivy.Env = append(trivy.Env, os.Environ()...)
	done, err := s.Client.PassLogins(ctx, trivy, image.Registry)
	if err != nil {
		return nil, err
	}
	defer done()
	report, err := trivy.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("trivy: %w: %s", err, bytes.TrimSpace(exit.Stderr))
	} else if err != nil {
		return nil, err
	}
	return count(report)
}

// count takes each vulnerability once, at the worst severity that any of the image's parts gives it.
func count(report []byte) (Counts, error) {
	var parsed struct {
		SchemaVersion int
		Results       []struct {
			Vulnerabilities []struct{ VulnerabilityID, Severity string }
		}
	}
	if err := json.Unmarshal(report, &parsed); err != nil {
		return nil, fmt.Errorf("what trivy printed is not its JSON report: %w", err)
	}
	if parsed.SchemaVersion == 0 && parsed.Results == nil {
		return nil, errors.New("what trivy printed is not its JSON report: it has neither a SchemaVersion nor Results")
	}
	worst, unrated := map[string]int{}, len(Severities)-1
	for _, part := range parsed.Results {
		for _, found := range part.Vulnerabilities {
			rank := slices.Index(Severities, strings.ToUpper(found.Severity))
			if rank < 0 {
				rank = unrated
			}
			if known, has := worst[found.VulnerabilityID]; !has || rank < known {
				worst[found.VulnerabilityID] = rank
			}
		}
	}
	counts := Counts{}
	for _, severity := range Severities {
		counts[severity] = 0
	}
	for _, rank := range worst {
		counts[Severities[rank]]++
	}
	return counts, nil
}
