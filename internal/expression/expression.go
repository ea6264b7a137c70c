// Package expression runs the conditions and variables of view and template, which are in the language of expr-lang.
//
// Whatever an expression reads is entered in the query's Reuse as it is read. So an answer is replayed to just those
// clients for which the expression would take the same course, and no replay runs the expression again.
package expression

import (
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// memoryBudget bounds the elements that one evaluation makes, and so how long a client can make it loop.
const memoryBudget = 100_000

// Set is the variables and conditions of one directive. The zero Set holds for every query.
type Set struct {
	// HasGroups offers the function group. HasMetadata says that labels can have values.
	HasGroups, HasMetadata bool

	variables  []variable
	conditions []condition
	// used are the functions that any of them names.
	used  map[string]function
	tests []*addressTest
	// readsClock says that no outcome holds for longer than its query.
	readsClock bool
}

type variable struct {
	name    string
	kind    types.Type
	program *vm.Program
}

// condition has a test if that is all there is to it, and otherwise a program.
type condition struct {
	test    *addressTest
	program *vm.Program
}

// Empty reports whether there is nothing to evaluate.
func (s *Set) Empty() bool { return len(s.variables)+len(s.conditions) == 0 }

// ReadCondition reads the rest of a line as an expression that must be true.
func (s *Set) ReadCondition(line *corefile.Args) {
	program, test := s.compile(line)
	if program == nil {
		return
	}
	if result := program.Node().Type(); result.Kind() != reflect.Bool && result.Kind() != reflect.Interface {
		line.Warnf("this gives a value of type %s, so it is never true", result).Hint("compare it with something")
	}
	s.conditions = append(s.conditions, condition{test, program})
}

// ReadVariable reads a name and an expression. Those that are read later can use the name.
func (s *Set) ReadVariable(line *corefile.Args) {
	v := variable{name: line.Word("the variable's name"), kind: types.Any}
	s.checkName(line, v.name)
	if v.program, _ = s.compile(line); v.program != nil && v.program.Node().Type().Kind() != reflect.Interface {
		v.kind = types.TypeOf(reflect.Zero(v.program.Node().Type()).Interface())
	}
	s.variables = append(s.variables, v) // Even a wrong one, so that its uses are not reported too.
}

var identifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

func (s *Set) checkName(line *corefile.Args, name string) {
	if !identifier.MatchString(name) {
		line.Errorf("%q cannot name a variable", name).Hint("use letters, digits and _, and start with a letter")
		return
	}
	_, taken := s.declarations()[name]
	_, isBuiltin := builtin.Index[name]
	if tree, err := parser.Parse(name); err == nil && !taken && !isBuiltin {
		if _, ok := tree.Node.(*ast.IdentifierNode); ok {
			return
		}
	}
	line.Errorf("the name %q is taken", name).Hint("choose another")
}

func (s *Set) declarations() types.Map {
	declared := types.Map{}
	for name, f := range functions() {
		if name != "group" || s.HasGroups {
			declared[name] = types.TypeOf(f(nil))
		}
	}
	for _, v := range s.variables {
		declared[v.name] = v.kind
	}
	return declared
}

// compile also returns a test if the whole expression comes down to one.
func (s *Set) compile(line *corefile.Args) (*vm.Program, *addressTest) {
	source := strings.Join(line.Some("the expression"), " ")
	if line.Failed() {
		return nil, nil
	}
	if s.used == nil {
		s.used = map[string]function{}
	}
	p := &patcher{set: s, line: line, functions: functions(), tests: map[ast.Node]*addressTest{}}
	program, err := expr.Compile(source, expr.Env(s.declarations()), expr.DisableBuiltin("type"), expr.Patch(p))
	if err != nil {
		line.Errorf("%v, in %s", brief(err), source)
		return nil, nil
	}
	return program, p.tests[program.Node()]
}

// brief drops the lines in which expr-lang draws the place of an error.
func brief(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}

// Evaluate works out the variables, and then whether all conditions hold. The groups are those of a regex's match, by
// number and by name.
func (s *Set) Evaluate(q *pipeline.Query, groups map[string]string) (variables map[string]any, holds bool, err error) {
	if s.readsClock {
		q.Request()
	}
	var run *evaluation
	if len(s.variables) > 0 {
		run, variables = s.start(q, groups), make(map[string]any, len(s.variables))
	}
	for _, v := range s.variables {
		value, err := run.machine.Run(v.program, run.names)
		if err != nil {
			return nil, false, brief(err)
		}
		run.names[v.name], variables[v.name] = value, value
	}
	for _, c := range s.conditions {
		if c.test != nil {
			if !c.test.run(q) {
				return nil, false, nil
			}
			continue
		}
		if run == nil {
			run = s.start(q, groups)
		}
		if value, err := run.machine.Run(c.program, run.names); value != true {
			return nil, false, brief(err)
		}
	}
	return variables, true, nil
}

// evaluation is a Set at work on one query.
type evaluation struct {
	q       *pipeline.Query
	groups  map[string]string
	tests   []*addressTest
	names   map[string]any
	machine vm.VM
}

func (s *Set) start(q *pipeline.Query, groups map[string]string) *evaluation {
	e := &evaluation{q: q, groups: groups, tests: s.tests, names: map[string]any{}, machine: vm.VM{MemoryBudget: memoryBudget}}
	for name, f := range s.used {
		e.names[name] = f(e)
	}
	return e
}
