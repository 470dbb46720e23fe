package chart

import (
	"slices"
	"strings"
	"text/template/parse"
)

// use is how much templates may make of a value.
type use int

const (
	// byField means that they only test it, or name its fields.
	byField use = iota + 1
	// passedOn means that they hand it to a helper, where it is lost from sight.
	passedOn
	// whole means that they print or walk it, so that any key in it counts.
	whole
)

// chain is a row of field names. One that passes through Values has a known place.
type chain []string

// reads is what templates do with values, as far as their text tells.
type reads struct {
	// paths has the values whose place is known, by pathKey. names has the others, by their last name.
	paths, names map[string]use
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// The functions that look no deeper than their argument itself. The choosers return one of their arguments.
var (
	choosers = []string{"and", "or", "default", "coalesce", "ternary", "required"}
	tests    = []string{"not", "eq", "ne", "empty", "hasKey", "kindIs", "typeIs", "kindOf", "typeOf"}
	carriers = []string{"include", "dict", "list", "tuple", "dig", "pluck"}
)

// scan notes what one template reads. prefixes are the places of the values that it may be given. Text that is no template reads nothing.
func (r *reads) scan(text string, prefixes [][]string) {
	if !strings.Contains(text, "{{") {
		return
	}
	trees, tree := map[string]*parse.Tree{}, parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return
	}
	for _, defined := range trees {
		(&scanner{reads: r, prefixes: prefixes, variables: map[string][]chain{"$": {nil}}}).walk(defined.Root, []chain{nil})
	}
}

type scanner struct {
	*reads
	prefixes [][]string
	// variables ignores scopes, and so has all that a name has ever stood for.
	variables map[string][]chain
}

func (s *scanner) walk(node parse.Node, dot []chain) {
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			for _, inner := range node.Nodes {
				s.walk(inner, dot)
			}
		}
	case *parse.ActionNode:
		if result := s.pipe(node.Pipe, dot); len(node.Pipe.Decl) == 0 {
			s.note(result, whole)
		}
	case *parse.IfNode:
		s.pipe(node.Pipe, dot)
		s.walk(node.List, dot)
		s.walk(node.ElseList, dot)
	case *parse.WithNode:
		s.walk(node.List, s.pipe(node.Pipe, dot))
		s.walk(node.ElseList, dot)
	case *parse.RangeNode:
		s.note(s.pipe(node.Pipe, dot), whole)
		s.walk(node.List, []chain{nil})
		s.walk(node.ElseList, dot)
	case *parse.TemplateNode:
		s.note(s.pipe(node.Pipe, dot), passedOn)
	}
}

// pipe returns all that a pipeline may give.
func (s *scanner) pipe(pipe *parse.PipeNode, dot []chain) (result []chain) {
	const mostKept = 16
	if pipe == nil {
		return nil
	}
	// A checksum changes with any key, and makes none of them mean anything.
	isHashed := slices.ContainsFunc(pipe.Cmds, func(cmd *parse.CommandNode) bool { return strings.HasSuffix(functionOf(cmd), "sum") })
	for _, cmd := range pipe.Cmds {
		function, arguments := functionOf(cmd), result
		for _, argument := range cmd.Args {
			arguments = append(slices.Clip(arguments), s.value(argument, dot)...)
		}
		switch result = nil; {
		case function == "", slices.Contains(choosers, function):
			result = arguments
		case slices.Contains(tests, function), isHashed:
		case slices.Contains(carriers, function):
			s.note(arguments, passedOn)
		case (function == "index" || function == "get") && literalKeys(cmd) != nil:
			result = s.extend(arguments, literalKeys(cmd))
		default:
			s.note(arguments, whole)
		}
	}
	if len(result) > mostKept {
		s.note(result, whole)
		result = nil
	}
	for _, variable := range pipe.Decl {
		s.variables[variable.Ident[0]] = slices.Concat(s.variables[variable.Ident[0]], result)
	}
	return result
}

func functionOf(cmd *parse.CommandNode) string {
	if function, is := cmd.Args[0].(*parse.IdentifierNode); is {
		return function.Ident
	}
	return ""
}

// literalKeys returns the keys of an index or a get, or nil if one is computed.
func literalKeys(cmd *parse.CommandNode) (keys []string) {
	for _, argument := range cmd.Args[min(2, len(cmd.Args)):] {
		literal, is := argument.(*parse.StringNode)
		if !is {
			return nil
		}
		keys = append(keys, literal.Text)
	}
	return keys
}

func (s *scanner) value(node parse.Node, dot []chain) []chain {
	switch node := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return s.extend(dot, node.Ident)
	case *parse.VariableNode:
		return s.extend(s.variables[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		return s.extend(s.value(node.Node, dot), node.Field)
	case *parse.PipeNode:
		return s.pipe(node, dot)
	case *parse.StringNode:
		// A text may be a key that a helper looks up, or a path of such keys.
		for name := range strings.SplitSeq(node.Text, ".") {
			s.names[name] = max(s.names[name], byField)
		}
		s.names[node.Text] = max(s.names[node.Text], byField)
	}
	return nil
}

// extend adds fields to each base, or to an unknown one if there is none.
func (s *scanner) extend(bases []chain, fields []string) (extended []chain) {
	if len(bases) == 0 {
		bases = []chain{nil}
	}
	for _, base := range bases {
		extended = append(extended, slices.Concat(base, fields))
	}
	s.note(extended, byField)
	return extended
}

func (s *scanner) note(chains []chain, how use) {
	for _, c := range chains {
		at := slices.Index(c, "Values")
		for end := at + 1; end <= len(c); end++ {
			used := byField
			if end == len(c) {
				used = how
			}
			if at < 0 && end > 0 {
				s.names[c[end-1]] = max(s.names[c[end-1]], used)
			}
			for _, prefix := range s.prefixes {
				if key := pathKey(slices.Concat(prefix, c[at+1:end])); at >= 0 {
					s.paths[key] = max(s.paths[key], used)
				}
			}
		}
	}
}
