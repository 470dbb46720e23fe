package health

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// CheckForFlux refuses the healthCheckExprs that Flux cannot compile, and warns of those that it may fail to evaluate.
func CheckForFlux(install *api.Install) (warnings []string, err error) {
	env, err := fluxEnvironment()
	if err != nil {
		return nil, err
	}
	var refusals []error
	for _, check := range install.HealthCheckExprs {
		for _, source := range []string{check.InProgress, check.Failed, check.Current} {
			if source == "" {
				continue
			}
			text := (&expression{source: source}).text()
			if ast, issues := env.Compile(source); issues.Err() != nil {
				refusals = append(refusals, hint.With(fmt.Errorf("healthCheckExprs for %s: Flux cannot compile `%s`: %s", check.Kind, text, issues.Errors()[0].Message),
					"its CEL has no self and no list functions; name %s directly", strings.Join(topFields, ", ")))
			} else if failsOnEmptyStatus(env, ast) {
				warnings = append(warnings, fmt.Sprintf("healthCheckExprs for %s: Flux fails on `%s` while the status lacks a field that it names; test for that with has()", check.Kind, text))
			}
		}
	}
	return warnings, errors.Join(refusals...)
}

func failsOnEmptyStatus(env *cel.Env, ast *cel.Ast) bool {
	program, err := env.Program(ast, cel.EvalOptions(cel.OptPartialEval), cel.CostLimit(costLimit))
	if err != nil {
		return false
	}
	// The other fields count as unknown.
	input, err := env.PartialVars(map[string]any{"status": map[string]any{}})
	if err != nil {
		return false
	}
	_, _, err = program.Eval(input)
	return err != nil
}
