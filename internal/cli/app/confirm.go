package app

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// AddYes declares -y.
func AddYes(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "go ahead without asking")
}

// AcceptYes declares -y on a command that never asks, since scripts pass it to all that change a cluster.
func AcceptYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "accepted for scripts, and not needed: this command never asks")
}

// Confirm asks the question, unless yes is set. It returns an error if the answer is no or nobody can answer.
func (e *Env) Confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !e.interactive {
		return hint.With(errors.New("nothing was changed: there is no terminal to ask on"), "pass --yes to go ahead")
	}
	agreed, err := e.ask(ctx, question)
	if err == nil && !agreed {
		return errors.New("cancelled: nothing was changed")
	}
	return err
}

func (e *Env) ask(ctx context.Context, question string) (bool, error) {
	e.Err.Printf("%s [y/N] ", question)
	answered := make(chan string, 1)
	go func() {
		line, _ := e.in.ReadString('\n') // The end of the input is a no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		e.Err.Printf("\n")
		return false, context.Cause(ctx)
	case answer := <-answered:
		return answer == "y" || answer == "yes", nil
	}
}
