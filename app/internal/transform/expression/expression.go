// Package expression evaluates CEL over a record, and decodes only what an expression reads.
package expression

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"

	"sluice/app/internal/record"
)

// One evaluation is bounded by these counts, and so fails alike in a replay. CEL's own CostLimit
// takes time with the square of a list's length: seconds for 20,000 items.
const (
	maxTurns = 1_000_000
	maxReads = 20_000_000
)

// spent has ended already. CEL looks at it only once its loops have taken maxTurns turns.
var spent = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

var errCost = fmt.Errorf("the expression passed its cost limit of %d turns of loops or %d values read; avoid a loop within a loop", maxTurns, maxReads)

// Subject is the record that an expression is about.
type Subject interface {
	Record() *record.Record
	Key() (*record.Value, error)
	Value() (*record.Value, error)
}

// ErrTombstone says that the answer depends on a null value, which the expression does not provide for.
// Were it given CEL's null, has(value.x) would be false, and a filter would drop every delete.
var ErrTombstone = errors.New(`the expression failed: it reads the value of a tombstone; test "value == null" first`)

func failure(problem string) error {
	const remedy = "test for a field with has(value.name), and convert with int(), double() or string()"
	return fmt.Errorf("the expression failed: %.300q; %s", problem, remedy)
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("key", cel.DynType), cel.Variable("value", cel.DynType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("event", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("source", cel.StringType), cel.Variable("partition", cel.IntType),
		cel.Variable("offset", cel.IntType), cel.Variable("timestamp", cel.TimestampType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
})

// Program is an expression that gives a T. It is safe for concurrent use.
type Program[T bool | string] struct {
	program            cel.Program
	expectsNull, loops bool
}

// Compile checks an expression's syntax, names and types.
func Compile[T bool | string](text string) (*Program[T], error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		problem := strings.Join(strings.Fields(strings.TrimSuffix(first.Message, " (in container '')")), " ")
		return nil, fmt.Errorf("not valid CEL at column %d: %s; it can read key, value, headers, event, source, partition, offset and timestamp",
			first.Location.Column()+1, problem)
	}
	var result T
	if got := ast.OutputType(); got != cel.DynType && got.String() != fmt.Sprintf("%T", result) {
		return nil, fmt.Errorf("gives %s; write an expression that gives %T", got, result)
	}
	program, err := env.Program(ast, cel.InterruptCheckFrequency(maxTurns), cel.EvalOptions(cel.OptOptimize))
	has := func(sort celast.ExprMatcher) bool {
		return len(celast.MatchDescendants(celast.NavigateAST(ast.NativeRep()), sort)) > 0
	}
	return &Program[T]{program: program, expectsNull: has(comparesValueWithNull), loops: has(celast.KindMatcher(celast.ComprehensionKind))}, err
}

func comparesValueWithNull(e celast.NavigableExpr) bool {
	call := e.AsCall()
	return (call.FunctionName() == operators.Equals || call.FunctionName() == operators.NotEquals) &&
		slices.ContainsFunc(call.Args(), func(arg celast.Expr) bool { return arg.AsIdent() == "value" }) &&
		slices.ContainsFunc(call.Args(), func(arg celast.Expr) bool { return arg.AsLiteral() == types.NullValue })
}

// Evaluate gives the answer. An error of the Subject comes back as it is.
func (p *Program[T]) Evaluate(subject Subject) (result T, _ error) {
	names := &variables{subject: subject, expectsNull: p.expectsNull}
	answer, err := p.run(names)
	switch {
	case names.err != nil:
		return result, names.err
	case names.reads > maxReads, errors.Is(err, interpreter.InterruptError{}):
		return result, errCost
	case errors.Is(err, ErrTombstone):
		return result, ErrTombstone
	case err != nil:
		return result, failure(err.Error())
	}
	result, ok := answer.Value().(T)
	if !ok {
		return result, failure("it gave " + answer.Type().TypeName())
	}
	return result, nil
}

func (p *Program[T]) run(names *variables) (answer ref.Val, err error) {
	if p.loops {
		answer, _, err = p.program.ContextEval(spent, names)
	} else {
		answer, _, err = p.program.Eval(names) // which allocates less
	}
	return answer, err
}

type variables struct {
	reader
	subject     Subject
	expectsNull bool
	// err is kept apart because CEL drops an error that does not decide the answer, and an outage must not pass.
	err error
}

func (*variables) Parent() cel.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	switch r := v.subject.Record(); name {
	case "key":
		return v.decoded(v.subject.Key()), true
	case "value":
		value, err := v.subject.Value()
		if err == nil && value.Kind == record.Null && !v.expectsNull {
			return types.WrapErr(ErrTombstone), true
		}
		return v.decoded(value, err), true
	case "headers":
		return v.mapOf(r.Headers), true
	case "event":
		return v.mapOf(attributesOf(r)), true
	case "source":
		return types.String(r.Origin.Name), true
	case "partition":
		return types.Int(r.Origin.Index), true
	case "offset":
		return types.Int(r.Offset), true
	case "timestamp":
		return types.Timestamp{Time: time.UnixMilli(r.Time).UTC()}, true
	}
	return nil, false
}

func (v *variables) decoded(value *record.Value, err error) any {
	if err != nil {
		if v.err == nil {
			v.err = err
		}
		return types.WrapErr(err)
	}
	return v.valueOf(value)
}

// attributesOf also finds them among the headers, where a raw copy from Kafka leaves them.
func attributesOf(r *record.Record) []record.Header {
	if len(r.Attributes) > 0 {
		return r.Attributes
	}
	var attributes []record.Header
	for _, h := range r.Headers {
		if name, ok := bytes.CutPrefix(h.Key, []byte("ce_")); ok {
			attributes = append(attributes, record.Header{Key: name, Value: h.Value})
		}
	}
	return attributes
}
