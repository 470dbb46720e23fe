// Package health decides whether objects are ready, and waits until they are ready or gone.
//
// Objects and a component's Rules go in. A wait ends with nil, or with an error that names the unready
// objects and their causes. Nothing is written: a stuck pod is passed to the caller to delete. Waits use
// shared watches, and poll only what has no watch or may not be watched.
package health

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// costLimit bounds one evaluation, as Kubernetes bounds a validation rule.
const costLimit = 1_000_000

// topFields are those at the top of an object that an expression can name. The whole object is self.
var topFields = []string{"apiVersion", "kind", "metadata", "spec", "status", "data"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := fluxEnvironment()
	if err != nil {
		return nil, err
	}
	return env.Extend(ext.Lists(), cel.Variable("self", cel.DynType))
})

// fluxEnvironment is the part of it that Flux has too.
var fluxEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true), ext.Strings(), ext.Sets(), ext.Encoders()}
	for _, name := range topFields {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// Rules are a component's healthCheckExprs and readyWhen. Nil Rules have neither.
type Rules struct {
	checks     map[schema.GroupKind][]expression
	conditions []api.ReadyWhen
	namespace  string
}

// expression is one CEL expression, with the outcome that applies when it is true.
type expression struct {
	field, source string
	outcome       state
	program       cel.Program
}

// Compile checks and prepares a component's healthCheckExprs and readyWhen.
func Compile(install *api.Install) (*Rules, error) {
	if install == nil {
		return &Rules{}, nil
	}
	rules := &Rules{checks: map[schema.GroupKind][]expression{}, conditions: install.ReadyWhen, namespace: install.Namespace}
	var errs []error
	for _, check := range install.HealthCheckExprs {
		kind := schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()
		if rules.checks[kind] != nil {
			errs = append(errs, hint.With(fmt.Errorf("healthCheckExprs has two entries for %s", check.Kind), "join them into one with &&"))
			continue
		}
		// Flux evaluates the expressions in this order, so both backends agree.
		for _, e := range []expression{
			{field: "inProgress", source: check.InProgress, outcome: waiting},
			{field: "failed", source: check.Failed, outcome: failed},
			{field: "current", source: check.Current, outcome: ready},
		} {
			if e.source == "" && e.outcome != ready {
				continue
			}
			if err := e.compile(); err != nil {
				errs = append(errs, hint.With(fmt.Errorf("healthCheckExprs for %s: %s: %w", check.Kind, e.field, err),
					"write a CEL expression that is true or false; it can use %s, self", strings.Join(topFields, ", ")))
			}
			rules.checks[kind] = append(rules.checks[kind], e)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return rules, nil
}

func (e *expression) compile() error {
	env, err := environment()
	if err != nil {
		return err
	}
	ast, issues := env.Compile(e.source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return fmt.Errorf("column %d of `%s`: %s", first.Location.Column()+1, e.text(), first.Message)
	}
	if output := ast.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return fmt.Errorf("`%s` gives a %s", e.text(), output)
	}
	e.program, err = env.Program(ast, cel.CostLimit(costLimit))
	return err
}

// text is the expression on one line.
func (e *expression) text() string { return strings.Join(strings.Fields(e.source), " ") }

func (r *Rules) expressionsFor(obj *unstructured.Unstructured) []expression {
	if r == nil {
		return nil
	}
	return r.checks[obj.GroupVersionKind().GroupKind()]
}

// evaluate treats an expression that cannot be evaluated as false, since the status may not be there yet.
func evaluate(expressions []expression, obj *unstructured.Unstructured) readiness {
	input := map[string]any{"status": map[string]any{}, "self": obj.Object}
	maps.Copy(input, obj.Object)
	var unmet string
	for _, e := range expressions {
		value, _, err := e.program.Eval(input)
		var cancelled interpreter.EvalCancelledError
		if errors.As(err, &cancelled) {
			return readiness{failed, fmt.Sprintf("the %s expression costs more than the limit of %d", e.field, costLimit)}
		}
		if err != nil {
			unmet = fmt.Sprintf("`%s` is not true yet (%v)", e.text(), err)
			continue
		}
		holds, isBool := value.Value().(bool)
		if !isBool {
			return readiness{failed, fmt.Sprintf("`%s` gives a %s, not true or false", e.text(), value.Type().TypeName())}
		}
		if holds {
			return readiness{e.outcome, fmt.Sprintf("its %s expression `%s` is true%s", e.field, e.text(), readySuffix(obj))}
		}
		unmet = fmt.Sprintf("`%s` is not true yet", e.text())
	}
	return readiness{waiting, unmet}
}
